"""Opening a media file, and saying why when a clip's pictures or sound cannot be had."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal

import av
from av.container import Flags, InputContainer
from av.stream import Disposition

from avcap.core.clips import Source, Unavailable
from avcap.core.file_names import readable
from avcap.core.fingerprints import identity
from avcap.media import clock
from avcap.media.findings import Findings, losing_only_this_clip

MAX_SECONDS = 6 * 3600
TOO_LONG = f"the clip is longer than the limit of {MAX_SECONDS // 3600} hours; give it a start and an end"
# Decoders need earlier packets to settle, and not every container seeks exactly.
SEEK_MARGIN_SECONDS = 1.0
SEARCHABLE = ("mpegts", "mpeg", "asf")  # these have no index up front, but their packets carry true times
STRAY_SECONDS = 10
LEAST_SHARE = 0.55  # of a clip that was cut off: clearly more than half must be left
UNCOUNTED = 1 << 30  # the frames that an AVI states if it was written to a pipe
UNSURE_PACKETS = 16  # after a seek in them, until the parser has found where frames begin
# PyAV 18 raises on a tag that is not UTF-8 unless told otherwise. PyAV 19 never does, and rejects the argument.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}


class Track:
    """The pictures or the sound of an open file. Times count from the start of the clip."""

    def __init__(self, container: InputContainer, stream: Any, source: Source, findings: Findings) -> None:
        self.container, self.stream, self.findings, self._source = container, stream, findings, source
        self.decoder = stream.codec_context
        self.start = source.start or 0.0
        self.origin = (container.start_time or 0) / av.time_base + self.start
        self.length = None if source.end is None else source.end - self.start
        self.may_jump = container.format.name in clock.FORMATS
        declared = (container.duration or 0) / av.time_base
        if container.format.name == "avi":  # FFmpeg shortens its duration to fit a file that was cut off
            declared = max(declared, float(stream.frames * stream.time_base)) if stream.frames < UNCOUNTED else 0
        # Where the clock may jump, FFmpeg's duration is only the last time less the first.
        self._declared_length = (0 if self.may_jump else declared) - self.start
        self._tick_seconds = stream.time_base.numerator, stream.time_base.denominator
        self._packets_read = self._packets_skipped = 0

    def whole_length(self) -> float:
        """Seconds from the clip's start to the end of the file, without decoding. Not positive if unknown."""
        return self._index().end / clock.TICKS - self.origin if self.may_jump else self._declared_length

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
        yield from self._decoded(None, is_in_clip=False)  # the frames that the decoder has held back
        # Sound may well end before the pictures do, and some sound formats' lengths are only estimates.
        if is_video or (self._packets_skipped and not self.container.streams.video):
            self._check_end(reached)

    def _check_end(self, reached: float) -> None:
        """Most containers just stop where a file was cut off. Their stated length may be a little wrong, though."""
        if self._declared_length <= 0 or reached >= 0.9 * self._declared_length - 0.5:
            return
        if reached < LEAST_SHARE * min(self._declared_length, self.length or math.inf):
            times = f"{self.start + reached:.1f} of {self.start + self._declared_length:.1f} s"
            raise Unavailable("lost", f"the file is cut short, at {times}")
        self.findings.damaged = max(1, self.findings.damaged)
        self.findings.corrections.add("damage")

    def _decoded(self, packet: av.Packet | None, is_in_clip: bool) -> list[Any]:
        self._packets_read += is_in_clip
        try:
            return self.decoder.decode(packet)
        except av.FFmpegError:
            self._packets_skipped += is_in_clip
            self.findings.damaged += is_in_clip
            self.findings.corrections.add("damage")
            return []

    def check_damage(self) -> None:
        if 2 * self._packets_skipped > self._packets_read:
            counts = f"{self._packets_skipped} of {self._packets_read} packets"
            raise Unavailable("lost", f"most of the {self.stream.type} track cannot be decoded: {counts}")

    def is_stray(self, time: float, expected: float) -> bool:
        """A time that leaps past the stated end of the file is damaged, and must not stretch the clip."""
        is_stray = time > expected + STRAY_SECONDS and time > self._declared_length + 1 > 1 - self.start
        if is_stray:
            self.findings.corrections.add("damage")
        return is_stray

    def _packets(self) -> Iterator[av.Packet]:
        if self.start <= SEEK_MARGIN_SECONDS:
            return (
                self._retimed(self._onwards(), clock.Clock.at_start(self.container))
                if self.may_jump
                else self._onwards()
            )
        if self.may_jump and (index := self._index()).has_jumps:
            self.findings.corrections.add("clock")
            key = index.seek(self.container, self.stream.index, self.origin - SEEK_MARGIN_SECONDS)
            if key is None:
                return self._retimed(self._onwards(), clock.Clock.at_start(self.container))
            return self._retimed(
                clock.from_key(self._onwards(), self.stream.index, key), clock.Clock(key.time, key.offset)
            )
        if self.container.format.name in SEARCHABLE:
            return self._search()
        if self.stream.index_entries:
            self._seek(self.origin - SEEK_MARGIN_SECONDS)
        return self._onwards()

    def _onwards(self) -> Iterator[av.Packet]:
        return _demux(self.container, self.findings)

    def _retimed(self, packets: Iterator[av.Packet], running: clock.Clock) -> Iterator[av.Packet]:
        for packet in packets:
            running.retime(packet)
            if running.has_jumped:
                self.findings.corrections.add("clock")
            yield packet

    def _index(self) -> clock.Index:
        path = Path(self._source.location).absolute()
        return _index_of(path, identity(Source(str(path))))

    def _search(self) -> Iterator[av.Packet]:
        """Such a seek may land anywhere, so it goes further back until a key frame comes before the clip."""
        margin = 2 * SEEK_MARGIN_SECONDS
        while margin < self.start:
            self._seek(self.origin - margin)
            packets = self._onwards()
            own = islice((packet for packet in packets if packet.stream is self.stream), UNSURE_PACKETS, None)
            key = next((packet for packet in own if packet.is_keyframe and packet.pts is not None), None)
            if key is not None and (key.pts or 0) * self.stream.time_base <= self.origin - SEEK_MARGIN_SECONDS:
                return chain([key], packets)
            margin *= 2
        if margin > 2 * SEEK_MARGIN_SECONDS:
            self._seek(self.origin - margin - SEEK_MARGIN_SECONDS)
        return self._onwards()

    def _seek(self, seconds: float) -> None:
        self.container.seek(round(seconds / self.stream.time_base), stream=self.stream)

    def time_of(self, frame: Any, otherwise: float) -> float:
        stamp = frame.best_effort_timestamp
        return otherwise if stamp is None else self.seconds(stamp)

    def seconds(self, stamp: int) -> float:
        return self.duration(stamp) - self.origin

    def duration(self, ticks: int) -> float:
        return ticks * self._tick_seconds[0] / self._tick_seconds[1]


def _demux(container: InputContainer, findings: Findings) -> Iterator[av.Packet]:
    """As for the ffmpeg command, a file ends where its structure can no longer be followed."""
    try:
        yield from container.demux()
    except av.InvalidDataError:
        findings.damaged += 1
        findings.corrections.add("damage")


@lru_cache(maxsize=16)
def _index_of(path: Path, _identity: str) -> clock.Index:
    """Only reading all the packets shows that a clock never jumps, so the parts of one file share the result."""
    with open_file(path) as container:
        return clock.Index.of(container, _demux(container, Findings()))


def open_file(path: Path) -> InputContainer:
    def opened(**options: str) -> InputContainer:
        # An absolute path is never taken for a protocol, and a playlist cannot reach the network.
        options["protocol_whitelist"] = "file"
        return av.open(str(path.absolute()), "r", container_options=options, **_LENIENT_TAGS)

    container = opened()
    if container.format.name == "image2":
        # This reader takes `100%d.png` for a numbered sequence. Every other reader would warn of the unused option.
        container.close()
        container = opened(pattern_type="none")
    container.flags &= ~Flags.gen_pts.value  # invented times would put an AVI one frame late
    return container


def file_of(source: Source) -> Path:
    path = Path(source.location)
    if not path.is_file():
        raise Unavailable("lost", f"there is no file {readable(source.location)}")
    return path


@contextmanager
def open_track(source: Source, kind: Literal["video", "audio"], findings: Findings | None = None) -> Iterator[Track]:
    """Any failure to read it, inside the block too, becomes `Unavailable`."""
    with losing_only_this_clip(), open_file(file_of(source)) as container:
        track = Track(container, _main_stream(container, kind), source, findings or Findings())
        may_be_long = not track.may_jump or (container.duration or 0) > MAX_SECONDS * av.time_base
        if may_be_long and (track.length or math.inf) > MAX_SECONDS and track.whole_length() > MAX_SECONDS:
            raise Unavailable("lost", TOO_LONG)
        yield track
        track.check_damage()


def _main_stream(container: InputContainer, kind: Literal["video", "audio"]) -> Any:
    streams = [s for s in getattr(container.streams, kind) if not s.disposition & Disposition.attached_pic]
    if not streams:
        raise Unavailable("absent", f"the file has no {kind} track")
    decodable = [s for s in streams if s.codec_context is not None]
    if not decodable:
        raise Unavailable("lost", f"there is no decoder for the {kind} track")
    # As the ffmpeg command chooses: the default track, then the most pixels or channels.
    return max(
        decodable,
        key=lambda s: (
            bool(s.disposition & Disposition.default),
            s.codec_context.width * s.codec_context.height if kind == "video" else s.codec_context.channels,
        ),
    )
