"""Reading a clip's sound as one channel of 16-bit samples."""

import math
from collections.abc import Iterator
from itertools import chain, groupby
from operator import itemgetter
from typing import Literal, NamedTuple

import numpy as np
from av import AudioFifo, AudioFrame, AudioResampler

from avcap.core.clips import Source, Unavailable
from avcap.media.container import file_of, open_track
from avcap.media.findings import losing_only_this_clip
from avcap.media.images import open_image
from avcap.media.phase import PolarityCorrector, channels_of
from avcap.media.samples import Recording
from avcap.media.track import MAX_SECONDS, TOO_LONG, Track

DEFAULT_RATE_HZ = 16_000
# A smaller timestamp error is rounding or codec delay, not a gap. ffmpeg's `aresample` uses the same threshold.
TOLERANCE_SECONDS = 0.1
TOLERANCE_AFTER_DAMAGE = 0.002
BLOCK_SECONDS = 1
SILENCE = np.zeros(1 << 16, np.int16)
Channel = Literal["mix", "first"]


class SoundSegment(NamedTuple):
    """Consecutive audio frames with no gap between them, and with one sample format, layout and rate."""

    number: int
    begins: float | None  # None if it follows the previous segment directly, as when a broadcast changes layout


def read_audio(source: Source, rate_hz: int = DEFAULT_RATE_HZ, channel: Channel = "mix") -> Recording:
    """The samples that `ffmpeg -ac 1 -ar RATE` gives, or the first channel's, with silence in any gaps."""
    with losing_only_this_clip():
        if image := open_image(file_of(source)):
            image.close()
            raise Unavailable("absent", "the file has no audio track")
    recording = Recording()
    with open_track(source, "audio", recording.findings) as track:
        end = None if track.length is None else round(track.length * rate_hz)
        for position, samples in _placed_samples(track, rate_hz, channel):
            if end is not None and position >= end:
                break
            if position > MAX_SECONDS * rate_hz:
                raise Unavailable("lost", TOO_LONG)
            recording.append(samples[max(0, -position) : None if end is None else end - position])
    if not recording:
        if recording.findings.damaged:
            raise Unavailable("lost", "the audio track cannot be decoded")
        raise Unavailable("absent", "the audio track holds no sound for this clip")
    return recording


def _placed_samples(track: Track, rate_hz: int, channel: Channel) -> Iterator[tuple[int, np.ndarray]]:
    """Blocks of sound, and of silence for the gaps, each with the index of its first sample in the clip."""
    position = 0
    for segment, frames in groupby(_frames_by_segment(track), itemgetter(0)):
        overlap = 0
        if segment.begins is not None:
            begins = round(segment.begins * rate_hz)
            if segment.number == 0 and segment.begins <= TOLERANCE_SECONDS:
                position = begins
            elif segment.begins > MAX_SECONDS and track.length is None:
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


def _frames_by_segment(track: Track) -> Iterator[tuple[SoundSegment, AudioFrame]]:
    segment, layout, damaged = None, None, 0
    expected = previous = -track.start
    shift = 0.0  # added to the file's timestamps
    last_needed = math.inf if track.length is None else track.length + TOLERANCE_SECONDS
    for frame in track.decode():
        time = track.time_of(frame, otherwise=expected - shift) + shift
        if track.is_stray(time, max(0, expected)):
            time = expected
        own_layout = frame.format.name, frame.layout.name, frame.sample_rate
        tolerance = TOLERANCE_SECONDS if track.findings.damaged == damaged else TOLERANCE_AFTER_DAMAGE
        if segment is None:
            if not track.start and track.length is None and time <= tolerance:
                shift, time = -time, 0  # this is codec delay, not sound that starts late
            segment, expected = SoundSegment(0, time), time
        elif time < previous - TOLERANCE_SECONDS:  # the clock restarts, as in chained Ogg files
            shift, time = shift + expected - time, expected
        elif time > expected + tolerance or time < expected - TOLERANCE_SECONDS:
            segment, expected = SoundSegment(segment.number + 1, time), time
        if layout not in (None, own_layout):
            segment = SoundSegment(segment.number + 1, segment.begins if time == segment.begins else None)
        layout, damaged, previous = own_layout, track.findings.damaged, time
        yield segment, frame
        if expected > last_needed:
            return
        expected += frame.samples / frame.sample_rate


def _blocks(frames: Iterator[AudioFrame]) -> Iterator[AudioFrame]:
    """Join frames into one-second blocks, which are long enough to judge polarity, and are resampled faster."""
    waiting = AudioFifo()
    for frame in frames:
        frame.pts = None  # otherwise the FIFO rejects timestamps that are slightly off
        waiting.write(frame)
        if waiting.samples >= BLOCK_SECONDS * frame.sample_rate and (block := waiting.read()):
            yield block
    if block := waiting.read():
        yield block


def _resampled(blocks: Iterator[AudioFrame], track: Track, rate_hz: int, channel: Channel) -> Iterator[np.ndarray]:
    resampler, polarity = AudioResampler("s16p", "mono" if channel == "mix" else None, rate_hz), PolarityCorrector()
    for block in chain(blocks, [None]):  # None flushes the resampler
        if block and channel == "mix" and polarity.correct(block):
            track.findings.corrections.add("antiphase")
        yield from (channels_of(frame)[0] for frame in resampler.resample(block))
