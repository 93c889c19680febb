"""The media files that the user named, and the rows of captions that they give."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from avcap.captioning.status import tell
from avcap.core.errors import UserError, some
from avcap.core.file_names import fitted
from avcap.core.fingerprints import Fingerprints
from avcap.formats.media_names import find_media, name_files


class MediaFile(NamedTuple):
    id: str
    path: Path
    subtitles: str  # the path of its subtitles or its text file in a folder of them, less the suffix
    url: str = ""  # if it has one, `path` is only a name

    @property
    def location(self) -> Path | str:
        return self.url or self.path

    @property
    def content(self) -> str:
        """A fingerprint. A URL is taken to give the same video every time."""
        return self.url or Fingerprints().of(self.path)

    def seen_from(self, folder: Path) -> str:
        return self.url or os.path.relpath(self.path, folder)


class Caption(NamedTuple):
    id: str
    caption: str
    path: Path | str  # text for a URL
    start: float | None = None  # seconds; None for a whole file
    end: float | None = None
    speech: str = ""
    sounds: Sequence[str] = ()


@dataclass
class Captioned:
    captions: list[Caption] = field(default_factory=list)
    problems: dict[Path | str, str] = field(default_factory=dict)  # why each of these was not captioned in full


def gather(paths: Sequence[Path]) -> list[MediaFile]:
    """The named files, and the media at any depth in the named folders. A single folder gets a data set's ids."""
    if not paths:
        raise UserError("Name at least one file or folder.")
    places: dict[Path, Path] = {}  # each file's path, relative to the folder that was named
    for path in paths:
        found = find_media(path, tell) if path.is_dir() else None
        places |= {path: Path(path.name)} if found is None else {path / name: Path(name) for name in found.values()}
    if not any(os.path.lexists(file) for file in places):
        raise UserError(f"There are no video, sound or image files at {some([str(path) for path in paths])}.")

    if len(paths) == 1 and found:
        files = {file_id: paths[0] / name for file_id, name in found.items()}
    else:
        as_given = {Path(os.path.relpath(file)): file for file in places}
        files = {file_id: as_given[file] for file_id, file in name_files(as_given).items()}
    names = sidecar_names({file: places[file] for file in files.values()})
    return [MediaFile(file_id, file, names[file]) for file_id, file in files.items()]


def _with_room_for_suffix(name: str) -> str:
    """Shortens a name that fitted the file system with a suffix such as .ts, but would not with .vtt or .srt."""
    folder, slash, own = name.rpartition("/")
    return folder + slash + fitted(own, ".vtt").removesuffix(".vtt")


def sidecar_names(places: dict[Path, Path]) -> dict[Path, str]:
    """Outputs mirror the videos' subfolders. Names that would collide keep their suffix and more of their path."""
    names = {file: place.with_suffix("").as_posix() for file, place in places.items()}
    counts = Counter(name.casefold() for name in names.values())  # some file systems ignore case
    here = Path.cwd()
    named = {Path(os.path.normpath(here / file)).parents[len(place.parts) - 1] for file, place in places.items()}
    common = os.path.commonpath(named)
    return {
        file: _with_room_for_suffix(
            name if counts[name.casefold()] == 1 else Path(os.path.relpath(file, common)).as_posix()
        )
        for file, name in names.items()
    }
