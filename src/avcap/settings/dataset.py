"""Where a data set's clips, captions and split come from, and how they are downloaded."""

import re
from os import PathLike, fspath
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from avcap.core.errors import UserError
from avcap.core.settings import Name, Settings
from avcap.formats.columns import Columns
from avcap.formats.public_sets import YOUTUBE_WATCH


def _as_text(value: Any) -> Any:
    return fspath(value) if isinstance(value, PathLike) else value


def _as_list(value: Any) -> Any:
    return [] if value is None else [value] if isinstance(value, str | PathLike) else value


Location = Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]  # a path or a URL
Locations = Annotated[tuple[Location, ...], BeforeValidator(_as_list)]
Ids = Location | tuple[str, ...]  # a file of ids, or the ids themselves
Share = Annotated[float, Field(ge=0, le=1)]


class SplitLists(Settings):
    train: Ids
    val: Ids = ()  # if empty, it is taken from the training clips
    test: Ids


class DatasetSettings(Settings):
    name: Name | None = None
    layout: Literal["plain", "msvd", "msrvtt"] = "plain"  # a public set's id scheme and standard split
    clips: Location | None = None  # a table, or a folder whose files are the clips
    captions: Locations = ()
    columns: dict[str, str] = Field(default_factory=dict)  # standard column -> a table's own header for it
    id_map: Location | None = None  # a file of `id alias` lines

    videos: bool = True  # false if there are only captions and imported features
    media: Location | None = None  # a folder or an archive of files that are named by clip id
    media_sha256: Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$")] | None = None
    sound: Literal["video", "url"] = "video"  # "url": take the audio from the clip's URL, if it has one
    youtube_url: str = YOUTUBE_WATCH + "{id}"

    splits: SplitLists | Location | None = None  # lists, a table of `id` and `split`, or "seeded"
    val_share: Annotated[float, Field(gt=0, lt=1)] = 0.1  # the shares and seed define a seeded split
    test_share: Annotated[float, Field(gt=0, lt=1)] = 0.1
    split_seed: int = 0
    keep_videos_together: bool = True  # false lets a seeded split divide the clips of one source video

    leave_out: Ids = ()
    leave_out_silent: bool = False
    tag_filter: bool = False  # keep only the sentences that hold one of their clip's tags
    max_video_loss: Share = 0.2
    max_sound_loss: Share = 0.8

    @property
    def has_published_split(self) -> bool:
        """A published split is used even if it has duplicates, so that scores compare with published ones."""
        return self.layout != "plain" and not self.splits

    @property
    def has_mirror(self) -> bool:
        return not self.youtube_url.startswith(YOUTUBE_WATCH)

    @field_validator("columns")
    @classmethod
    def _columns_are_standard(cls, named: dict[str, str]) -> dict[str, str]:
        try:
            return Columns(named).named
        except UserError as error:
            raise ValueError(str(error)) from error

    @field_validator("youtube_url")
    @classmethod
    def _url_has_an_id(cls, url: str) -> str:
        if not re.match(r"https?://.*\{id\}", url):
            raise ValueError("it must be an http or https address with {id} where the video's id goes")
        return url

    @model_validator(mode="after")
    def _shares_leave_training_clips(self) -> Self:
        if self.val_share + self.test_share >= 1:
            raise ValueError("val_share and test_share leave no clips for training")
        return self


class HeldOutSettings(DatasetSettings):
    """Of a data set that systems are only scored on. It needs no training clips, and is never split by a seed."""


class DownloadSettings(Settings):
    cookies: Location | None = None  # a cookies.txt file in Netscape format
    attempt: Annotated[int, Field(ge=1)] = 1  # raise it to retry lost clips
    videos_per_minute: Annotated[float, Field(gt=0)] | None = None  # per site, over all jobs; None: its default
    retries: Annotated[int, Field(ge=0, le=20)] = 5
    backoff_seconds: Annotated[float, Field(ge=0)] = 10  # the first wait; each further one is twice as long
    timeout_seconds: Annotated[float, Field(gt=0)] = 30  # how long a connection may be idle
    max_height: Annotated[int, Field(gt=0)] = 480  # pixels, where a site offers a choice
