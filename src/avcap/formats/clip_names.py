"""Matching a name to a clip id. The name may be the id, a file name, an alias from an id map, or a COCO image id."""

import unicodedata
from collections.abc import Collection, Mapping
from functools import cached_property

from avcap.formats.media_names import media_stem


class ClipNames:
    def __init__(self, ids: Collection[str], other_names: Mapping[str, str] | None = None) -> None:
        self.ids, self.other_names = ids, other_names or {}

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.resolve(name) in self.ids

    def resolve(self, name: str) -> str:
        """The id of the clip with this name. A name that matches no clip, or several, is returned unchanged."""
        if name in self.ids:
            return name
        other = self.other_names.get(name) or self.other_names.get(media_stem(name), name)
        if other in self.ids:
            return other
        path = _normalised(other)
        stem = path.rpartition("/")[2] if "." in name else ""
        found = self._by_name.get(path) or self._by_name.get(stem) or self._by_file_name.get(path, [])
        if not found and media_stem(name) in self.ids:  # the stem of a.wav.wav, which `_normalised` shortens again
            return media_stem(name)
        return found[0] if len(found) == 1 else name

    def resolve_all(self, names: Collection[str], are_image_ids: bool = False) -> dict[str, str]:
        """Resolve one file's names together, since one image's numeric COCO id may equal another image's file stem."""
        is_numbered = all(name in self.other_names for name in names)
        if is_numbered and (are_image_ids or not all(name in self.ids for name in names)):
            return {name: self.resolve(self.other_names[name]) for name in names}
        return {name: self.resolve(name) for name in names}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for clip_id in self.ids:
            found.setdefault(_normalised(clip_id), []).append(clip_id)
        return found

    @cached_property
    def _by_file_name(self) -> dict[str, list[str]]:
        """Ids that are paths of media files, indexed by file stem."""
        found: dict[str, list[str]] = {}
        for clip_id in self.ids:
            if "/" in clip_id and media_stem(clip_id) != clip_id:
                found.setdefault(_normalised(clip_id).rpartition("/")[2], []).append(clip_id)
        return found


def _normalised(name: str) -> str:
    """Drop the media suffix, and normalise whitespace and accents (macOS decomposes the accents in file names)."""
    return unicodedata.normalize("NFC", " ".join(media_stem(name).split()))
