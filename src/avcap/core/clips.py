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
    group: str | None = None  # the source video, which a split never divides
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Dataset:
    clips: list[Clip]
    captions: dict[str, list[str]]  # by clip id, as people wrote them
    left_out: dict[str, str] = field(default_factory=dict)  # why, for each id that is not among `clips`
    other_names: dict[str, str] = field(default_factory=dict)  # the id for each name in the id map, or COCO number


class Unavailable(Exception):
    """Why a clip has no pictures, or no sound. It never had any (absent), or they cannot be had (lost)."""

    def __init__(self, status: Literal["absent", "lost"], reason: str) -> None:
        super().__init__(status, reason)
        self.status, self.reason = status, reason
