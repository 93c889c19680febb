"""Continuous time for MPEG transport and program streams, whose timestamps jump where recordings were joined."""

import math
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from av import Packet, time_base
from av.container import InputContainer

FORMATS = ("mpegts", "mpeg")
TICKS = 90_000  # per second, in every stream of these formats
# A larger step between timestamps is a discontinuity. The ffmpeg command uses the same thresholds.
MAX_STEP_FORWARD = 10 * TICKS
MAX_STEP_BACK = TICKS // 10
MAX_INTERLEAVE = TICKS  # how far one stream is usually stored ahead of another, at most


@dataclass(slots=True)
class _StreamTime:
    offset: int  # continuous time minus stored timestamp
    last: int  # the continuous time of the last packet
    expected: int  # the continuous time at which the next packet should begin


class Clock:
    """Rewrites the timestamps of packets, given in file order, so that time is continuous across each jump."""

    def __init__(self, time: int, offset: int = 0) -> None:
        self.offset = offset  # continuous time minus stored timestamp, since the latest jump
        self.has_jumped = False
        self._streams: dict[int, _StreamTime] = {}
        self._furthest = time

    @classmethod
    def at_start(cls, container: InputContainer) -> "Clock":
        return cls((container.start_time or 0) * TICKS // time_base)

    def retime(self, packet: Packet) -> None:
        stamp = packet.dts
        if stamp is None or not _is_continuous(packet):
            return
        own = self._streams.get(packet.stream_index)
        if own is None:
            start = stamp + self.offset
            if abs(start - self._furthest) > MAX_STEP_FORWARD:  # this timestamp or the file's start time is damaged
                start, self.has_jumped = self._furthest, True
            own = self._streams[packet.stream_index] = _StreamTime(start - stamp, start, start)
        elif own.expected < self._furthest - MAX_STEP_FORWARD:  # this stream paused, and may have missed a jump
            own.offset = self.offset
        if not self._follows(own, stamp + own.offset):
            # The first stream to reach a jump sets the new offset. The others reuse it, which keeps them in sync.
            if not self._follows(own, stamp + self.offset):
                was_paused = own.expected < self._furthest - MAX_INTERLEAVE
                self.offset = (self._furthest if was_paused else own.expected) - stamp
            own.offset, self.has_jumped = self.offset, True
        step = min(stamp + own.offset - own.last, MAX_INTERLEAVE)
        own.last = stamp + own.offset
        own.expected = own.last + (packet.duration or max(0, step))
        self._furthest = max(self._furthest, own.expected)
        if packet.pts is not None and abs(packet.pts - stamp) > MAX_STEP_FORWARD:  # no frame is reordered so far
            packet.pts, self.has_jumped = stamp, True
        if own.offset:
            packet.dts = own.last
            if packet.pts is not None:
                packet.pts += own.offset

    def _follows(self, own: _StreamTime, time: int) -> bool:
        return own.last - MAX_STEP_BACK <= time <= self._furthest + MAX_STEP_FORWARD


def _is_continuous(packet: Packet) -> bool:
    """Subtitle and data streams have long gaps, so a jump in their timestamps means nothing."""
    return packet.stream is not None and packet.stream.type in ("video", "audio")


class KeyPacket(NamedTuple):
    time: int  # continuous
    position: int  # in bytes
    offset: int


@dataclass
class KeyframeIndex:
    """A file's duration and the positions of its key frames. These formats store neither, so all packets are read."""

    end: int = 0
    has_jumps: bool = False
    keys: dict[int, list[KeyPacket]] = field(default_factory=dict)  # by stream, a second or more apart

    @classmethod
    def of(cls, container: InputContainer, packets: Iterator[Packet]) -> "KeyframeIndex":
        index, clock = cls(), Clock.at_start(container)
        for packet in packets:
            stored = packet.dts
            clock.retime(packet)
            if stored is None or (time := packet.dts) is None or not _is_continuous(packet):
                continue
            index.end = max(index.end, time + (packet.duration or 0))
            keys = index.keys.setdefault(packet.stream_index, [])
            if packet.is_keyframe and packet.pos is not None and (not keys or time >= keys[-1].time + TICKS):
                keys.append(KeyPacket(time, packet.pos, time - stored))
        index.has_jumps = clock.has_jumped
        return index

    def seek(self, container: InputContainer, stream: int, seconds: float) -> KeyPacket | None:
        """Seek to just before the last key packet before `seconds`, and return it. None means: read from the start."""
        keys = self.keys.get(stream, [])
        place = bisect(keys, math.floor(seconds * TICKS), key=lambda key: key.time) - 1
        if place < 1:
            return None
        # Land one key packet earlier, so that the parser has found the frame boundaries by then.
        container.seek(keys[place - 1].position, unsupported_byte_offset=True)
        return keys[place]
