"""Clips and data sets, as every stage sees them."""

from dataclasses import dataclass, field
from typing import Literal

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")


@dataclass(frozen=True, slots=True)
class Source:
    """Where a clip's pictures or its sound come from."""

    location: str  # a path, a URL, or a member of the data set's archive
    kind: Literal["file", "url", "archive", "none"] = "file"
    start: float | None = None  # seconds from the start of the file
    end: float | None = None


@dataclass(frozen=True, slots=True)
class Clip:
    id: str
    video: Source
    audio: Source  # the same as `video`, unless the sound comes from elsewhere
    split: Split = "test"
    group: str | None = None  # the video that it was cut from; a group's clips all go to the same split
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Dataset:
    clips: list[Clip]
    captions: dict[str, list[str]]  # by clip id, as people wrote them
    left_out: dict[str, str] = field(default_factory=dict)  # the reason, for each id that is not in `clips`
    other_names: dict[str, str] = field(default_factory=dict)  # clip ids by alias: an id map's name or a COCO number


class Unavailable(Exception):
    """A clip lacks a modality: it never had it ("absent"), or it cannot be downloaded or decoded ("lost")."""

    def __init__(self, status: Literal["absent", "lost"], reason: str) -> None:
        super().__init__(status, reason)
        self.status, self.reason = status, reason
