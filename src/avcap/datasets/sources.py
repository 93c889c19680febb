"""Which clips there are, and where the pictures and the sound of each come from."""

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
from avcap.formats.clip_names import ClipNames
from avcap.formats.entries import ClipAnnotation, read_entries
from avcap.formats.media_names import find_media
from avcap.formats.split_names import SPLIT_NAMES
from avcap.settings.dataset import DatasetSettings


@dataclass(slots=True)
class Candidate:
    """A clip that has yet to be given its captions and its split."""

    video: Source
    audio: Source
    entry: ClipAnnotation
    file_id: str  # the id in the user's files, which all the spans of one video share
    place: str = ""  # the path or URL as the user gave it, whose folders may name a split
    is_from_media: bool = False  # found in `dataset.media`


class _Media:
    """Files that are named by clip id, in a folder or an archive."""

    def __init__(self, location: str, other_names: dict[str, str]) -> None:
        self.folder = Path(location).expanduser()
        self.is_archive = is_url(location) or self.folder.is_file()
        if not self.is_archive and not self.folder.is_dir():
            raise UserError(f"dataset.media: there is no folder or archive at {location}.")
        found = (
            {} if self.is_archive else find_media(self.folder, lambda note: print(f"avcap: {note}", file=sys.stderr))
        )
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
    settings: DatasetSettings, annotated: Mapping[str, ClipAnnotation | None], other_names: dict[str, str]
) -> dict[str, Candidate]:
    """The rows of the clips table, or the files of the clips folder, or else every `annotated` clip."""
    media, rows = None, dict.fromkeys(annotated, ClipAnnotation())
    if settings.clips and not is_url(settings.clips) and Path(settings.clips).expanduser().is_dir():
        media = _Media(settings.clips, other_names)
        rows = _folder_rows(media.files)
        if not rows.keys() <= annotated.keys():  # the annotations may spell a file's name in another way
            names = ClipNames(rows)
            annotated = {names.resolve(name): entry for name, entry in annotated.items() if entry} | dict(annotated)
    elif settings.clips:
        listed = read_location(settings.clips, partial(read_entries, known_ids=annotated))
        rows = {other_names.get(name, name): row for name, row in listed.items()}
    is_from_media = False
    if media is None and settings.videos and settings.media and not any(row.path or row.url for row in rows.values()):
        media, is_from_media = _Media(settings.media, other_names), True

    table = _TablePaths(settings.clips or "")
    candidates, nowhere = {}, []
    for clip_id, row in rows.items():
        known = annotated.get(clip_id) or ClipAnnotation()
        entry = row if row.path or row.url else replace(known, path="", audio=row.audio)
        entry.split, entry.group, entry.tags = (
            row.split or known.split,
            row.group or known.group,
            row.tags or known.tags,
        )
        entry.source, entry.labels = row.source or known.source, row.labels + known.labels
        add_source_video(clip_id, entry, settings)
        if entry is not row and (row.start, row.end) != (None, None):
            entry.start, entry.end = row.start, row.end
        if entry.url and not is_url(entry.url):
            raise UserError(f"The url of clip {clip_id!r} does not start with http:// or https://: {entry.url!r}.")
        if not settings.videos:
            candidates[clip_id] = Candidate(Source("", "none"), Source("", "none"), entry, clip_id, entry.path)
            continue
        if media:
            video = audio = media.source(clip_id)
        elif entry.path or entry.url:
            video = audio = table.source(entry.path or entry.url, entry)
        else:
            nowhere.append(clip_id)
            continue
        if entry.audio:
            audio = table.source(entry.audio, row)
        elif settings.sound == "url" and entry.url:
            audio = table.source(entry.url, entry)
        place = media.files.get(clip_id, "") if media else (entry.path or entry.url).replace("\\", "/")
        candidates[clip_id] = Candidate(video, audio, entry, clip_id, place, is_from_media)
    if nowhere:
        raise UserError(
            f"No video is given for {some(nowhere)}. Set dataset.clips to a folder, or to a table with a 'path' or "
            "'url' for each clip, or set dataset.media. With imported features alone, set dataset.videos to false."
        )
    return candidates


def _folder_rows(files: dict[str, str]) -> dict[str, ClipAnnotation]:
    """Subfolders named just train, val and test count as a `split` column, which beats that of the annotations."""
    splits = {clip_id: SPLIT_NAMES.get(path.partition("/")[0].lower()) for clip_id, path in files.items()}
    is_split = set(splits.values()) == set(SPLIT_NAMES.values())
    return {clip_id: ClipAnnotation(split=split if is_split else None) for clip_id, split in splits.items()}


class _TablePaths:
    """Paths in a table are relative to the table."""

    def __init__(self, table: str) -> None:
        self._url = table if is_url(table) else None
        folder = Path(table).expanduser().parent
        self._prefix = "" if folder == Path() else f"{folder}/"

    def source(self, location: str, entry: ClipAnnotation) -> Source:
        if is_url(location) or self._url:
            return Source(urljoin(self._url or "", location), "url", entry.start, entry.end)
        if "\\" in location and not os.path.lexists(self._prefix + location):  # written on Windows
            location = location.replace("\\", "/")
        if location.startswith("~/"):
            location = str(Path(location).expanduser())
        elif location.startswith("./"):
            location = str(PurePosixPath(location))
        return Source(location if location.startswith("/") else self._prefix + location, "file", entry.start, entry.end)
