"""What the gallery shows of a clip itself: a player, a few frames, and its waveform."""

from base64 import b64encode
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from avcap.core.clips import Source
from avcap.formats.store import Store
from avcap.media.lengths import seconds_of
from avcap.report.players import PLAYED_SECONDS, Player, player

WAVE_BARS = 120


@dataclass(frozen=True)
class Preview:
    seconds: float
    frames: list[tuple[float, str]]  # each frame's time, and its JPEG in base64
    wave: list[int]  # peak amplitudes, in percent of the highest; empty if there is no sound
    sound_seconds: float
    is_still: bool
    player: Player | None


def has_sound(sounds: Store, clip_id: str) -> bool:
    facts = sounds[clip_id].attrs
    return facts["status"] == "ok" and not facts["silent"]


def preview(clip_id: str, video: Source | None, pictures: Store, sounds: Store) -> Preview:
    seen, heard = (seconds_of(probe, [clip_id])[clip_id] for probe in (pictures, sounds))
    stored = pictures[clip_id]
    frames = [
        (float(seen * number / stored.attrs["frames"]), b64encode(jpeg.tobytes()).decode())
        for number, jpeg in zip(stored.attrs.get("at", ()), stored[:], strict=True)
    ]
    wave = _wave(sounds, clip_id) if has_sound(sounds, clip_id) else []
    count, rate_hz = stored.attrs.get("frames", 0), (sounds.settings or {})["rate_hz"]
    sound = sounds[clip_id][: PLAYED_SECONDS * rate_hz] if wave else None
    played = player(video if count > 1 else None, sound, rate_hz)
    return Preview(max(seen, heard), frames, wave, heard, count == 1 and not wave, played)


def _wave(sounds: Store, clip_id: str) -> list[int]:
    samples = sounds[clip_id]
    edges = np.linspace(0, len(samples), WAVE_BARS + 1, dtype=int).tolist()
    peaks = [np.abs(samples[start:end].astype(np.float32)).max(initial=0) for start, end in pairwise(edges)]
    return [round(100 * float(peak / max(peaks))) for peak in peaks]
