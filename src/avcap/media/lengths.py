"""Clip durations, read from the stores that the frames and audio stages wrote."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from avcap.formats.store import Store


def seconds_of(probe: Store, clip_ids: Iterable[str]) -> dict[str, float]:
    """Each clip's duration in a frames store or an audio store. It is 0 for a clip that lacks that modality."""
    settings = probe.settings or {}
    if "fps" in settings:
        return {i: int(probe[i].attrs.get("frames", 0)) / settings["fps"] for i in clip_ids}
    return {i: len(probe[i]) / settings["rate_hz"] for i in clip_ids}


def read_lengths(frames: Sequence[Path], audio: Sequence[Path], clip_ids: Sequence[str]) -> dict[str, dict[str, float]]:
    """Seconds, by modality and by clip."""
    with Store(*frames) as pictures, Store(*audio) as sounds:
        return {"video": seconds_of(pictures, clip_ids), "audio": seconds_of(sounds, clip_ids)}
