"""Finding clips that are the same in two splits, while reading as little as can be."""

import hashlib
import os
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from avcap.core.cache import cache_folder
from avcap.core.clips import SPLITS, Clip, Source
from avcap.core.errors import UserError, some

SAMPLE_BYTES = 4096
MANY_SUSPECTS = 1000  # as where all clips are WAV files of one length


def check_no_clip_is_in_two_splits(clips: Iterable[Clip]) -> None:
    """Files are compared by size, then by a sample of their bytes, and only then in full."""
    groups = _same_across_splits([[clip for clip in clips if clip.video.kind != "none"]], _size)
    marker = _marker(groups) if sum(map(len, groups)) > MANY_SUSPECTS else None
    if marker and marker.exists():
        return
    if groups := _same_across_splits(_same_across_splits(groups, cache(_sample)), cache(_digest)):
        raise _error(groups)
    if marker:
        with suppress(OSError):  # with a cache that cannot be written, the next plan compares them again
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()


def _same_across_splits(groups: list[list[Clip]], feature: Callable[[str], Hashable]) -> list[list[Clip]]:
    """Divide the groups by their spans and that feature of their files. Keep those that lie in several splits."""

    def key(source: Source) -> Hashable:
        return feature(source.location) if source.kind == "file" else source.location, source.start or 0, source.end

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


def _sample(path: str) -> int:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        start = file.read(SAMPLE_BYTES)
        file.seek(file.seek(0, os.SEEK_END) // 2)
        return hash(start + file.read(SAMPLE_BYTES))


def _digest(path: str) -> bytes:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _marker(groups: list[list[Clip]]) -> Path:
    """A file whose presence says that these very files were compared before, and differed."""
    state = hashlib.sha256()
    for clip in (clip for group in groups for clip in group):
        for source in [clip.video] if clip.audio == clip.video else [clip.video, clip.audio]:
            status = os.stat(source.location) if source.kind == "file" else None  # noqa: PTH116
            times = status and (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            state.update(repr((source.location, source.start, source.end, clip.split, times)).encode())
    return cache_folder() / "distinct-clips" / state.hexdigest()


def _error(groups: list[list[Clip]]) -> UserError:
    groups = [sorted(group, key=lambda clip: -SPLITS.index(clip.split)) for group in groups]
    pairs = [" and ".join(f"{c.video.location} ({c.split})" for c in (own[0], own[-1])) for own in groups[:3]]
    spare = [clip.id for own in groups for clip in own if clip.split != own[0].split]  # the test set stays whole
    return UserError(
        f"Identical clips are in different splits, so scores would be too high: {'; '.join(pairs)}. "
        f"Move them into one split, or add these to dataset.leave_out: {some(spare, 50)}."
    )
