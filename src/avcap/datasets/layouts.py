"""What the ids of MSVD and MSR-VTT encode: the source video, the span in it, and the standard split."""

import re
from collections.abc import Collection

from avcap.core.clips import Split
from avcap.core.errors import UserError
from avcap.formats.clip_info import ClipInfo
from avcap.settings.dataset import DatasetSettings

MSVD_SIZES = (1200, 100, 670)
MSRVTT_SIZES = (6513, 497, 2990)
_MSVD_ID = re.compile(r"([\w-]{11})_(\d{1,6})_(\d{1,6})", re.ASCII)
_YOUTUBE_WATCH = re.compile(r"https?://www\.youtube\.com/watch\?v=([\w-]{11})")


def add_source_video(clip_id: str, info: ClipInfo, settings: DatasetSettings) -> None:
    """Point YouTube's URLs at `youtube_url`. From an MSVD-style id, fill in the group, URL and span."""
    if (watch := _YOUTUBE_WATCH.fullmatch(info.url)) and (settings.layout == "msrvtt" or settings.has_mirror):
        info.url = settings.youtube_url.replace("{id}", watch[1])
    elif not info.url and (parts := _MSVD_ID.fullmatch(clip_id)) and int(parts[2]) < int(parts[3]):
        info.group = info.group or parts[1]
        if settings.layout == "msvd" and not info.path:
            info.url = settings.youtube_url.replace("{id}", parts[1])
            info.start, info.end = float(parts[2]), float(parts[3])


def standard_split(layout: str, ids: Collection[str], other_names: dict[str, str]) -> dict[str, Split]:
    """The published split of `ids`, or an empty dict if they do not look like that data set's ids."""
    if layout == "msrvtt":
        return _by_number({clip_id: clip_id for clip_id in ids}, "video", 0, MSRVTT_SIZES)
    if layout != "msvd":
        return {}
    if splits := _by_number(other_names or {clip_id: clip_id for clip_id in ids}, "vid", 1, MSVD_SIZES):
        return splits
    ordered = sorted(clip_id for clip_id in ids if _MSVD_ID.fullmatch(clip_id))
    if len(ordered) == sum(MSVD_SIZES):  # vid1 to vid1970 number the ids in this order
        return {clip_id: _split_at(position, MSVD_SIZES) for position, clip_id in enumerate(ordered)}
    if 2 * len(ordered) > sum(MSVD_SIZES):  # too many for a small trial, so the user expects the published split
        raise UserError(
            f"The captions cover {len(ordered):,} clips, not MSVD's {sum(MSVD_SIZES):,}, so they do not give its "
            "standard split. Set dataset.splits or dataset.id_map."
        )
    return {}


def _by_number(names: dict[str, str], prefix: str, first: int, sizes: tuple[int, int, int]) -> dict[str, Split]:
    positions = {f"{prefix}{first + position}": position for position in range(sum(sizes))}
    splits = {clip_id: _split_at(positions[name], sizes) for name, clip_id in names.items() if name in positions}
    return splits if len(set(splits.values())) == len(sizes) else {}


def _split_at(position: int, sizes: tuple[int, int, int]) -> Split:
    return "train" if position < sizes[0] else "val" if position < sizes[0] + sizes[1] else "test"
