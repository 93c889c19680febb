"""Decoding one track of an open file from a clip's start, skipping damaged packets."""

import math
from collections.abc import Callable, Iterator
from itertools import chain, dropwhile, islice
from typing import Any

import av
from av.container import InputContainer

from avcap.core.clips import Source, Unavailable
from avcap.media.clock import FORMATS, TICKS, Clock, KeyframeIndex
from avcap.media.findings import Findings

MAX_SECONDS = 6 * 3600
TOO_LONG = f"the clip is longer than the limit of {MAX_SECONDS // 3600} hours; give it a start and an end"
SEEK_MARGIN_SECONDS = 1.0  # seek this much early: decoders need earlier packets, and not every container seeks exactly
UNINDEXED_FORMATS = ("mpegts", "mpeg", "asf")  # they have no index at the start, but can be searched by timestamp
UNRELIABLE_PACKETS = 16  # skipped after a seek in those formats, until the parser has found the frame boundaries
STRAY_SECONDS = 10
LEAST_SHARE = 0.55  # of a clip in a truncated file that must remain for the clip to be used
UNKNOWN_FRAME_COUNT = 1 << 30  # what an AVI's header states if it was written to a pipe


class Track:
    """The video or audio stream of an open file. Times are in seconds from the start of the clip."""

    def __init__(
        self,
        container: InputContainer,
        stream: Any,
        source: Source,
        findings: Findings,
        index: Callable[[], KeyframeIndex],
    ) -> None:
        self.container, self.stream, self.findings, self._index = container, stream, findings, index
        self.decoder = stream.codec_context
        self.start = source.start or 0.0
        self.origin = (container.start_time or 0) / av.time_base + self.start  # the clip's start, in the file's time
        self.length = None if source.end is None else source.end - self.start
        self.may_jump = container.format.name in FORMATS
        declared = (container.duration or 0) / av.time_base
        if container.format.name == "avi":  # FFmpeg shortens its duration to fit a truncated file
            frames = stream.frames
            declared = max(declared, float(frames * stream.time_base)) if frames < UNKNOWN_FRAME_COUNT else 0
        # Where timestamps may jump, FFmpeg's duration is useless: it is the last timestamp minus the first.
        self._declared_length = (0 if self.may_jump else declared) - self.start
        self._tick_seconds = stream.time_base.numerator, stream.time_base.denominator
        self._packets_read = self._packets_skipped = 0

    def whole_length(self) -> float:
        """Seconds from the clip's start to the end of the file, without decoding. Not positive if unknown."""
        return self._index().end / TICKS - self.origin if self.may_jump else self._declared_length

    def decode(self, prepare_for: Callable[[av.Packet], None] | None = None) -> Iterator[Any]:
        """Frames in order, from somewhat before the clip's start. A packet that cannot be decoded is skipped."""
        reached, is_video = -self.start, self.stream.type == "video"
        for packet in self._packets():
            is_own = packet.stream is self.stream
            if (is_video or is_own) and (stamp := packet.pts or packet.dts) is not None:
                unit = packet.time_base
                ends = (stamp + (packet.duration or 0)) * unit.numerator / unit.denominator - self.origin
                reached = max(reached, ends)
            if is_own and packet.size:
                if prepare_for:
                    prepare_for(packet)
                yield from self._decoded(packet, is_in_clip=reached > 0)
        yield from self._decoded(None, is_in_clip=False)  # flush the decoder
        # Audio that ends early is not suspect in itself: it may stop before the video, or its length be an estimate.
        if is_video or (self._packets_skipped and not self.container.streams.video):
            self._check_truncation(reached)

    def _check_truncation(self, reached: float) -> None:
        """A truncated file usually ends with no error, so compare with its declared length, which may be inexact."""
        if self._declared_length <= 0 or reached >= 0.9 * self._declared_length - 0.5:
            return
        if reached < LEAST_SHARE * min(self._declared_length, self.length or math.inf):
            times = f"{self.start + reached:.1f} of {self.start + self._declared_length:.1f} s"
            raise Unavailable("lost", f"the file is cut short, at {times}")
        self.findings.add_damage(0 if self.findings.damaged else 1)

    def _decoded(self, packet: av.Packet | None, is_in_clip: bool) -> list[Any]:
        self._packets_read += is_in_clip
        try:
            return self.decoder.decode(packet)
        except av.FFmpegError:
            self._packets_skipped += is_in_clip
            self.findings.add_damage(is_in_clip)
            return []

    def check_damage(self) -> None:
        if 2 * self._packets_skipped > self._packets_read:
            counts = f"{self._packets_skipped} of {self._packets_read} packets"
            raise Unavailable("lost", f"most of the {self.stream.type} track cannot be decoded: {counts}")

    def is_stray(self, time: float, expected: float) -> bool:
        """Whether a timestamp leaps past the file's declared end. It is damaged then, and must not stretch the clip."""
        is_stray = time > expected + STRAY_SECONDS and time > self._declared_length + 1 > 1 - self.start
        if is_stray:
            self.findings.corrections.add("damage")
        return is_stray

    def _packets(self) -> Iterator[av.Packet]:
        packets = demux(self.container, self.findings)  # lazy, so it starts wherever a seek below lands
        if self.start <= SEEK_MARGIN_SECONDS:
            return self._retimed(packets, Clock.at_start(self.container)) if self.may_jump else packets
        if self.may_jump and (index := self._index()).has_jumps:
            self.findings.corrections.add("clock")
            key = index.seek(self.container, self.stream.index, self.origin - SEEK_MARGIN_SECONDS)
            if key is None:
                return self._retimed(packets, Clock.at_start(self.container))
            from_key = dropwhile(lambda p: p.stream_index != self.stream.index or (p.pos or 0) < key.position, packets)
            return self._retimed(from_key, Clock(key.time, key.offset))
        if self.container.format.name in UNINDEXED_FORMATS:
            return self._search()
        if self.stream.index_entries:
            self._seek(self.origin - SEEK_MARGIN_SECONDS)
        return packets

    def _retimed(self, packets: Iterator[av.Packet], clock: Clock) -> Iterator[av.Packet]:
        for packet in packets:
            clock.retime(packet)
            if clock.has_jumped:
                self.findings.corrections.add("clock")
            yield packet

    def _search(self) -> Iterator[av.Packet]:
        """Without an index a seek can land anywhere, so go further back until a key frame comes before the clip."""
        margin = 2 * SEEK_MARGIN_SECONDS
        while margin < self.start:
            self._seek(self.origin - margin)
            packets = demux(self.container, self.findings)
            own = islice((packet for packet in packets if packet.stream is self.stream), UNRELIABLE_PACKETS, None)
            key = next((packet for packet in own if packet.is_keyframe and packet.pts is not None), None)
            if key is not None and (key.pts or 0) * self.stream.time_base <= self.origin - SEEK_MARGIN_SECONDS:
                return chain([key], packets)
            margin *= 2
        if margin > 2 * SEEK_MARGIN_SECONDS:
            self._seek(self.origin - margin - SEEK_MARGIN_SECONDS)
        return demux(self.container, self.findings)

    def _seek(self, seconds: float) -> None:
        self.container.seek(round(seconds / self.stream.time_base), stream=self.stream)

    def time_of(self, frame: Any, otherwise: float) -> float:
        stamp = frame.best_effort_timestamp
        return otherwise if stamp is None else self.seconds(stamp)

    def seconds(self, stamp: int) -> float:
        return self.duration(stamp) - self.origin

    def duration(self, ticks: int) -> float:
        return ticks * self._tick_seconds[0] / self._tick_seconds[1]


def demux(container: InputContainer, findings: Findings) -> Iterator[av.Packet]:
    """The packets of all streams. Like the ffmpeg command, it stops where the container's structure is broken."""
    try:
        yield from container.demux()
    except av.InvalidDataError:
        findings.add_damage()
