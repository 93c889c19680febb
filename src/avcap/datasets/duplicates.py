"""Detecting leakage: identical clips in different splits."""

import os
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from functools import cache

from avcap.core.clips import SPLITS, Clip, Source
from avcap.core.errors import UserError, some
from avcap.core.fingerprints import MISSING, Fingerprints, sampled, whole


def check_no_clip_is_in_two_splits(clips: Iterable[Clip], cache_name: str = "") -> None:
    """Compare files by size, then by a sample of their bytes, and only then in full. Fingerprints are cached."""
    groups = _same_across_splits([[clip for clip in clips if clip.video.kind != "none"]], _size)
    for name, read in (("sampled", sampled), ("whole", whole)):
        with Fingerprints(cache_name and f"{cache_name} {name}", read) as fingerprints:
            groups = _same_across_splits(groups, cache(fingerprints.of))
    if groups:
        raise _error(groups)


def _same_across_splits(groups: list[list[Clip]], describe: Callable[[str], Hashable]) -> list[list[Clip]]:
    """Subdivide the groups by span and by `describe(path)`. Keep the subgroups that have clips in several splits."""

    def key(source: Source) -> Hashable:
        content = describe(source.location) if source.kind == "file" else MISSING
        return source.location if content == MISSING else content, source.start or 0, source.end

    found = []
    for group in groups:
        alike: dict[Hashable, list[Clip]] = {}
        for clip in group:
            with suppress(OSError):  # a later stage reports the file as lost
                alike.setdefault((key(clip.video), clip.audio != clip.video and key(clip.audio)), []).append(clip)
        found += [own for own in alike.values() if len(own) > 1 and len({clip.split for clip in own}) > 1]
    return found


def _size(path: str) -> Hashable:
    return os.stat(path).st_size or path  # noqa: PTH116 (Path is slow). Empty files are lost clips, not copies.


def _error(groups: list[list[Clip]]) -> UserError:
    groups = [sorted(group, key=lambda clip: -SPLITS.index(clip.split)) for group in groups]
    pairs = [" and ".join(f"{c.video.location} ({c.split})" for c in (own[0], own[-1])) for own in groups[:3]]
    spare = [clip.id for own in groups for clip in own if clip.split != own[0].split]  # never remove test clips
    return UserError(
        f"Identical clips are in different splits, so scores would be too high: {'; '.join(pairs)}. "
        f"Move them into one split, or add these to dataset.leave_out: {some(spare, 50)}."
    )
