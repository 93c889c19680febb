"""What the gallery shows of a clip itself: a few frames, and its waveform."""

from base64 import b64encode
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from avcap.formats.store import Store
from avcap.media.lengths import seconds_of

WAVE_BARS = 120


@dataclass(frozen=True)
class Preview:
    seconds: float
    frames: list[tuple[float, str]]  # each frame's time, and its JPEG in base64
    wave: list[int]  # peak amplitudes, in percent of the highest; empty if there is no sound
    sound_seconds: float
    is_still: bool


def has_sound(sounds: Store, clip_id: str) -> bool:
    facts = sounds[clip_id].attrs
    return facts["status"] == "ok" and not facts["silent"]


def preview(clip_id: str, pictures: Store, sounds: Store) -> Preview:
    seen, heard = (seconds_of(probe, [clip_id])[clip_id] for probe in (pictures, sounds))
    stored = pictures[clip_id]
    frames = [
        (float(seen * number / stored.attrs["frames"]), b64encode(jpeg.tobytes()).decode())
        for number, jpeg in zip(stored.attrs.get("at", ()), stored[:], strict=True)
    ]
    wave = _wave(sounds, clip_id) if has_sound(sounds, clip_id) else []
    return Preview(max(seen, heard), frames, wave, heard, is_still=stored.attrs.get("frames") == 1 and not wave)


def _wave(sounds: Store, clip_id: str) -> list[int]:
    samples = sounds[clip_id]
    edges = np.linspace(0, len(samples), WAVE_BARS + 1, dtype=int).tolist()
    peaks = [np.abs(samples[start:end].astype(np.float32)).max(initial=0) for start, end in pairwise(edges)]
    return [round(100 * float(peak / max(peaks))) for peak in peaks]
