"""The one sound reader: a clip's sound as one channel of 16-bit samples."""

import math
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Literal, NamedTuple

import numpy as np
from av import AudioFifo, AudioFrame, AudioResampler

from avcap.core.clips import Source, Unavailable
from avcap.media.container import MAX_SECONDS, TOO_LONG, Track, file_of, open_track
from avcap.media.findings import losing_only_this_clip
from avcap.media.images import open_image
from avcap.media.phase import Polarity
from avcap.media.planes import plane_values
from avcap.media.samples import Recording

DEFAULT_RATE_HZ = 16_000
# Ordinary files' times are off by less, through rounding and codec delay. It is also the limit in ffmpeg's `aresample`.
TOLERANCE_SECONDS = 0.1
TOLERANCE_AFTER_DAMAGE = 0.002
BLOCK_SECONDS = 1
SILENCE = np.zeros(1 << 16, np.int16)
Channel = Literal["mix", "first"]


class Stretch(NamedTuple):
    """Frames that follow each other with no gap, in one layout."""

    number: int
    begins: float | None  # None if it goes on from the last, as where a broadcast changes its layout


def read_audio(source: Source, rate_hz: int = DEFAULT_RATE_HZ, channel: Channel = "mix") -> Recording:
    """The samples that `ffmpeg -ac 1 -ar RATE` gives, or those of the first channel alone, placed by their times."""
    with losing_only_this_clip():
        if image := open_image(file_of(source)):
            image.close()
            raise Unavailable("absent", "the file has no audio track")
    kept = Recording()
    with open_track(source, "audio", kept.findings) as track:
        end = None if track.length is None else round(track.length * rate_hz)
        for position, samples in _placed_samples(track, rate_hz, channel):
            if end is not None and position >= end:
                break
            if position > MAX_SECONDS * rate_hz:
                raise Unavailable("lost", TOO_LONG)
            kept.append(samples[max(0, -position) : None if end is None else end - position])
    if not kept:
        if kept.findings.damaged:
            raise Unavailable("lost", "the audio track cannot be decoded")
        raise Unavailable("absent", "the audio track holds no sound for this clip")
    return kept


def _placed_samples(track: Track, rate_hz: int, channel: Channel) -> Iterator[tuple[int, np.ndarray]]:
    """Pieces of sound and of silence, each with the position of its first sample in the clip."""
    position = 0
    for run, frames in groupby(_frames_in_runs(track), itemgetter(0)):
        overlap = 0
        if run.begins is not None:
            begins = round(run.begins * rate_hz)
            if run.number == 0 and run.begins <= TOLERANCE_SECONDS:
                position = begins
            elif run.begins > MAX_SECONDS and track.length is None:
                raise Unavailable("lost", TOO_LONG)
            else:
                track.findings.corrections.add("gaps")
                for silent in range(max(0, position), begins, len(SILENCE)):
                    yield silent, SILENCE[: begins - silent]
                overlap, position = max(0, position - begins), max(position, begins)
        for samples in _resampled(_blocks(frame for _, frame in frames), track, rate_hz, channel):
            samples, overlap = samples[overlap:], max(0, overlap - len(samples))
            yield position, samples
            position += len(samples)


def _frames_in_runs(track: Track) -> Iterator[tuple[Stretch, AudioFrame]]:
    run, layout, damaged = None, None, 0
    expected = previous = -track.start
    shift = 0.0  # from the stated times to ours
    last_needed = math.inf if track.length is None else track.length + TOLERANCE_SECONDS
    for frame in track.decode():
        time = track.time_of(frame, otherwise=expected - shift) + shift
        if track.is_stray(time, max(0, expected)):
            time = expected
        own_layout = frame.format.name, frame.layout.name, frame.sample_rate
        tolerance = TOLERANCE_SECONDS if track.findings.damaged == damaged else TOLERANCE_AFTER_DAMAGE
        if run is None:
            if not track.start and track.length is None and time <= tolerance:
                shift, time = -time, 0  # a codec's delay is no late start
            run, expected = Stretch(0, time), time
        elif time < previous - TOLERANCE_SECONDS:  # the clock restarts, as in chained Ogg files
            shift, time = shift + expected - time, expected
        elif time > expected + tolerance or time < expected - TOLERANCE_SECONDS:
            run, expected = Stretch(run.number + 1, time), time
        if layout not in (None, own_layout):
            run = Stretch(run.number + 1, run.begins if time == run.begins else None)
        layout, damaged, previous = own_layout, track.findings.damaged, time
        yield run, frame
        if expected > last_needed:
            return
        expected += frame.samples / frame.sample_rate


def _blocks(frames: Iterator[AudioFrame]) -> Iterator[AudioFrame]:
    """A second at a time is enough to judge polarity by, and is resampled faster than its many frames are."""
    waiting = AudioFifo()
    for frame in frames:
        frame.pts = None  # or the queue would insist on exact times
        waiting.write(frame)
        if waiting.samples >= BLOCK_SECONDS * frame.sample_rate and (block := waiting.read()):
            yield block
    if block := waiting.read():
        yield block


def _resampled(blocks: Iterator[AudioFrame], track: Track, rate_hz: int, channel: Channel) -> Iterator[np.ndarray]:
    resampler, polarity = AudioResampler("s16p", "mono" if channel == "mix" else None, rate_hz), Polarity()
    for block in blocks:
        if channel == "mix" and polarity.mend(block):
            track.findings.corrections.add("antiphase")
        yield from _first_channel(resampler.resample(block))
    yield from _first_channel(resampler.resample(None))


def _first_channel(frames: list[AudioFrame]) -> list[np.ndarray]:
    return [plane_values(frame.planes[0], np.int16, frame.samples) for frame in frames]
