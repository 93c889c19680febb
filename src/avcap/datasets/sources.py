"""Listing a data set's clips, and locating the video and audio of each."""

import os
import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import urljoin

from avcap.core.clips import Source
from avcap.core.errors import UserError, some
from avcap.core.locations import is_url
from avcap.datasets.layouts import add_source_video
from avcap.download.documents import read_location
from avcap.formats.clip_info import ClipInfo, read_clips_table
from avcap.formats.clip_names import ClipNames
from avcap.formats.media_names import find_media
from avcap.formats.split_names import SPLIT_NAMES
from avcap.settings.dataset import DatasetSettings


@dataclass(slots=True)
class Candidate:
    """A clip whose media are located, but which has no captions or split yet."""

    video: Source
    audio: Source
    info: ClipInfo
    file_id: str  # the id in the user's files, shared by all spans of one video
    place: str = ""  # the path or URL as the user wrote it; its folder names may imply a split
    is_from_media: bool = False  # found in `dataset.media`


class _Media:
    """A folder or archive in which each file is named after its clip id."""

    def __init__(self, location: str, other_names: dict[str, str]) -> None:
        self.folder = Path(location).expanduser()
        self.is_archive = is_url(location) or self.folder.is_file()
        if not self.is_archive and not self.folder.is_dir():
            raise UserError(f"dataset.media: there is no folder or archive at {location}.")
        found = {} if self.is_archive else find_media(self.folder, partial(print, "avcap:", file=sys.stderr))
        if not self.is_archive and not found:
            raise UserError(f"The folder {location} holds no videos, sounds or images.")
        self.files = {other_names.get(name, name): path for name, path in found.items()}
        suffixes = Counter(path.rpartition(".")[2] for path in found.values())
        self._usual_suffix = max(suffixes, key=suffixes.__getitem__, default="")

    def source(self, clip_id: str) -> Source:
        if self.is_archive:
            return Source(clip_id, "archive")
        return Source(f"{self.folder}/{self.files.get(clip_id) or f'{clip_id}.{self._usual_suffix}'}")


def find_candidates(
    settings: DatasetSettings, annotated: Mapping[str, ClipInfo | None], other_names: dict[str, str]
) -> dict[str, Candidate]:
    """The rows of the clips table, or the files of the clips folder, or else every `annotated` clip."""
    media, rows = None, dict.fromkeys(annotated, ClipInfo())
    if settings.clips and not is_url(settings.clips) and Path(settings.clips).expanduser().is_dir():
        media = _Media(settings.clips, other_names)
        rows = _folder_rows(media.files)
        if not rows.keys() <= annotated.keys():  # the annotations may spell a file's name in another way
            names = ClipNames(rows)
            annotated = {names.resolve(name): info for name, info in annotated.items() if info} | dict(annotated)
    elif settings.clips:
        listed = read_location(settings.clips, partial(read_clips_table, known_ids=annotated))
        rows = {other_names.get(name, name): row for name, row in listed.items()}
    is_from_media = False
    if media is None and settings.videos and settings.media and not any(row.path or row.url for row in rows.values()):
        media, is_from_media = _Media(settings.media, other_names), True

    table = _TablePaths(settings.clips or "")
    candidates, nowhere = {}, []
    for clip_id, row in rows.items():
        known = annotated.get(clip_id) or ClipInfo()
        info = row if row.path or row.url else replace(known, path="", audio=row.audio)
        for column in ("split", "group", "tags", "source"):  # the clips table overrides the captions file
            setattr(info, column, getattr(row, column) or getattr(known, column))
        info.labels = row.labels + known.labels
        add_source_video(clip_id, info, settings)
        if info is not row and (row.start, row.end) != (None, None):
            info.start, info.end = row.start, row.end
        if info.url and not is_url(info.url):
            raise UserError(f"The url of clip {clip_id!r} does not start with http:// or https://: {info.url!r}.")
        if not settings.videos:
            candidates[clip_id] = Candidate(Source("", "none"), Source("", "none"), info, clip_id, info.path)
            continue
        if media:
            video = audio = media.source(clip_id)
        elif info.path or info.url:
            video = audio = table.source(info.path or info.url, info)
        else:
            nowhere.append(clip_id)
            continue
        if info.audio:
            audio = table.source(info.audio, row)
        elif settings.sound == "url" and info.url:
            audio = table.source(info.url, info)
        place = media.files.get(clip_id, "") if media else (info.path or info.url).replace("\\", "/")
        candidates[clip_id] = Candidate(video, audio, info, clip_id, place, is_from_media)
    if nowhere:
        raise UserError(
            f"No video is given for {some(nowhere)}. Set dataset.clips to a folder, or to a table with a 'path' or "
            "'url' for each clip, or set dataset.media. With imported features alone, set dataset.videos to false."
        )
    return candidates


def _folder_rows(files: dict[str, str]) -> dict[str, ClipInfo]:
    """Subfolders named exactly train, val and test act as a `split` column, and override the annotations' split."""
    splits = {clip_id: SPLIT_NAMES.get(path.partition("/")[0].lower()) for clip_id, path in files.items()}
    is_split = set(splits.values()) == set(SPLIT_NAMES.values())
    return {clip_id: ClipInfo(split=split if is_split else None) for clip_id, split in splits.items()}


class _TablePaths:
    """Resolves the paths in a table relative to the table's own folder or URL."""

    def __init__(self, table: str) -> None:
        self._url = table if is_url(table) else None
        folder = Path(table).expanduser().parent
        self._prefix = "" if folder == Path() else f"{folder}/"

    def source(self, location: str, info: ClipInfo) -> Source:
        if is_url(location) or self._url:
            return Source(urljoin(self._url or "", location), "url", info.start, info.end)
        if "\\" in location and not os.path.lexists(self._prefix + location):  # written on Windows
            location = location.replace("\\", "/")
        if location.startswith("~/"):
            location = str(Path(location).expanduser())
        elif location.startswith("./"):
            location = str(PurePosixPath(location))
        return Source(location if location.startswith("/") else self._prefix + location, "file", info.start, info.end)
