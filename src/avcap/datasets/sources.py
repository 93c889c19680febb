"""Listing a data set's clips, and locating the video and audio of each."""

import sys
from collections import Counter
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from avcap.core.clips import Source
from avcap.core.errors import UserError, some
from avcap.core.locations import is_url
from avcap.datasets.layouts import add_source_video
from avcap.datasets.table_paths import TablePaths
from avcap.download.documents import read_location
from avcap.formats.clip_info import ClipInfo, read_clips_table
from avcap.formats.clip_names import ClipNames
from avcap.formats.columns import Columns
from avcap.formats.media_names import find_media, media_stem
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
        self._names = ClipNames(self.files)  # an id may be the whole file name, as in Clotho
        suffixes = Counter(path.rpartition(".")[2] for path in found.values())
        self._usual_suffix = max(suffixes, key=suffixes.__getitem__, default="")

    def source(self, clip_id: str) -> Source:
        if self.is_archive:
            return Source(clip_id, "archive")
        missing = clip_id if media_stem(clip_id) != clip_id else f"{clip_id}.{self._usual_suffix}"
        return Source(f"{self.folder}/{self.files.get(self._names.resolve(clip_id), missing)}")


def find_candidates(
    settings: DatasetSettings, annotated: Mapping[str, ClipInfo | None], other_names: dict[str, str], columns: Columns
) -> dict[str, Candidate]:
    """The rows of the clips table, or the files of the clips folder, or else every `annotated` clip."""
    media, listed = None, None
    if settings.clips and not is_url(settings.clips) and Path(settings.clips).expanduser().is_dir():
        media = _Media(settings.clips, other_names)
        listed = _folder_rows(media.files)
        if not listed.keys() <= annotated.keys():  # the annotations may spell a file's name in another way
            names = ClipNames(listed)
            annotated = {names.resolve(name): info for name, info in annotated.items() if info} | dict(annotated)
    elif settings.clips:
        listed = _table_rows(settings.clips, settings.captions, annotated, other_names, columns)
    rows = dict.fromkeys(annotated, ClipInfo()) if listed is None else listed
    is_from_media = False
    if media is None and settings.videos and settings.media and not any(row.path or row.url for row in rows.values()):
        media, is_from_media = _Media(settings.media, other_names), True

    table = TablePaths(settings.clips or "", (row.path for row in rows.values()))
    caption_tables = _caption_tables(annotated) if settings.videos and not media else {}
    candidates, nowhere = {}, []
    for clip_id, row in rows.items():
        info = _combined(row, known := annotated.get(clip_id) or ClipInfo())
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
        elif known.path and known.listed_in in caption_tables:
            info.path = _only_path(clip_id, known)
            video = audio = caption_tables[known.listed_in].source(info.path, info)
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
        known = annotated.get(nowhere[0]) or ClipInfo()
        missing = f" There is no {known.path!r} near {known.listed_in} or in this folder." if known.path else ""
        raise UserError(
            f"No video is given for {some(nowhere)}.{missing} Set dataset.clips to a folder, or to a table with a "
            "'path' or 'url' for each clip, or set dataset.media. With imported features alone, set dataset.videos "
            "to false."
        )
    return candidates


def _table_rows(
    location: str, captions: Collection[str], ids: Container[str], other_names: dict[str, str], columns: Columns
) -> dict[str, ClipInfo] | None:
    """None for a captions file that was given as `clips` too, but does not have one row for each clip."""
    try:
        rows = read_location(location, partial(read_clips_table, known_ids=ids), columns)
    except UserError:
        if location in captions:
            return None
        raise
    return {other_names.get(name, name): row for name, row in rows.items()}


def _combined(row: ClipInfo, known: ClipInfo) -> ClipInfo:
    """A row of the clips table, completed by what the captions file says about the clip."""
    info = row if row.path or row.url else replace(known, path="", audio=row.audio)
    for column in ("split", "group", "tags", "source"):
        setattr(info, column, getattr(row, column) or getattr(known, column))
    info.labels = row.labels + known.labels
    return info


def _caption_tables(annotated: Mapping[str, ClipInfo | None]) -> dict[str, TablePaths]:
    """The captions files whose `path` column leads to media, such as the tables that `avcap caption` writes."""
    paths: dict[str, list[str]] = {}
    for info in annotated.values():
        if info and info.path and (is_url(info.path) or not is_url(info.listed_in)):
            paths.setdefault(info.listed_in, []).append(info.path)
    tables = {location: TablePaths(location, own) for location, own in paths.items()}
    return {location: table for location, table in tables.items() if not table.finds_nothing}


def _only_path(clip_id: str, info: ClipInfo) -> str:
    if info.other_path:
        raise UserError(f"The id {clip_id!r} stands for both {info.path} and {info.other_path}. Give each its own id.")
    return info.path


def _folder_rows(files: dict[str, str]) -> dict[str, ClipInfo]:
    """Subfolders named exactly train, val and test act as a `split` column, and override the annotations' split."""
    splits = {clip_id: SPLIT_NAMES.get(path.partition("/")[0].lower()) for clip_id, path in files.items()}
    is_split = set(splits.values()) == set(SPLIT_NAMES.values())
    return {clip_id: ClipInfo(split=split if is_split else None) for clip_id, split in splits.items()}
