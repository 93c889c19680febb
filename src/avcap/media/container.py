"""Opening a media file, and saying why when a clip's pictures or sound cannot be had."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal

import av
from av.container import Flags, InputContainer
from av.stream import Disposition

from avcap.datasets.clip import Source, Unavailable

MAX_SECONDS = 6 * 3600
TOO_LONG = f"the clip is longer than the limit of {MAX_SECONDS // 3600} hours; give it a start and an end"
# Decoders need earlier packets to settle, and not every container seeks exactly.
SEEK_MARGIN_SECONDS = 1.0
SEARCHABLE = ("mpegts", "mpeg", "asf")  # these have no index up front, but their packets carry true times
UNCOUNTED = 1 << 30  # the frames that an AVI states if it was written to a pipe
UNSURE_PACKETS = 16  # after a seek in them, until the parser has found where frames begin
# PyAV 18 raises on a tag that is not UTF-8 unless told otherwise. PyAV 19 never does, and rejects the argument.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}


class Track:
    """The pictures or the sound of an open file. Times count from the start of the clip."""

    def __init__(self, container: InputContainer, stream: Any, source: Source) -> None:
        self.container, self.stream = container, stream
        self.start = source.start or 0.0
        self.origin = (container.start_time or 0) / av.time_base + self.start
        self.length = None if source.end is None else source.end - self.start
        declared = (container.duration or 0) / av.time_base
        if container.format.name == "avi":  # FFmpeg shortens its duration to fit a file that was cut off
            declared = max(declared, float(stream.frames * stream.time_base)) if stream.frames < UNCOUNTED else 0
        self.declared_length = declared - self.start

    def decode(self, prepare_for: Callable[[av.Packet], None] | None = None) -> Iterator[Any]:
        """Frames in order, from somewhat before the clip's start."""
        reached, is_video = -self.start, self.stream.type == "video"
        for packet in self._packets():
            if is_video and (stamp := packet.pts or packet.dts) is not None:
                reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base) - self.origin)
            if packet.stream is self.stream:
                if prepare_for:
                    prepare_for(packet)
                yield from packet.decode()
        # Most containers just stop where a file was cut off. Their stated length may be a little wrong, though.
        if is_video and reached < 0.9 * self.declared_length - 0.5:
            raise Unavailable("lost", f"the file is cut short, at {reached:.1f} of {self.declared_length:.1f} s")

    def _packets(self) -> Iterator[av.Packet]:
        if self.start > SEEK_MARGIN_SECONDS:
            if self.container.format.name in SEARCHABLE:
                return self._search()
            if self.stream.index_entries:
                self._seek(self.origin - SEEK_MARGIN_SECONDS)
        return self.container.demux()

    def _search(self) -> Iterator[av.Packet]:
        """Such a seek may land anywhere, so it goes further back until a key frame comes before the clip."""
        margin = 2 * SEEK_MARGIN_SECONDS
        while margin < self.start:
            self._seek(self.origin - margin)
            packets = self.container.demux()
            own = islice((packet for packet in packets if packet.stream is self.stream), UNSURE_PACKETS, None)
            key = next((packet for packet in own if packet.is_keyframe and packet.pts is not None), None)
            if key is not None and (key.pts or 0) * self.stream.time_base <= self.origin - SEEK_MARGIN_SECONDS:
                return chain([key], packets)
            margin *= 2
        if margin > 2 * SEEK_MARGIN_SECONDS:
            self._seek(self.origin - margin - SEEK_MARGIN_SECONDS)
        return self.container.demux()

    def _seek(self, seconds: float) -> None:
        self.container.seek(round(seconds / self.stream.time_base), stream=self.stream)

    def time_of(self, frame: Any, otherwise: float) -> float:
        stamp = frame.best_effort_timestamp
        return otherwise if stamp is None else self.seconds(stamp)

    def seconds(self, stamp: int) -> float:
        return float(stamp * self.stream.time_base) - self.origin


def open_file(path: Path) -> InputContainer:
    def opened(**options: str) -> InputContainer:
        # An absolute path is never taken for a protocol, and a playlist cannot reach the network.
        options["protocol_whitelist"] = "file"
        return av.open(str(path.absolute()), "r", container_options=options, **_LENIENT_TAGS)

    container = opened()
    if container.format.name != "image2":
        return container
    # This reader takes `100%d.png` for a numbered sequence. Every other reader would warn of the unused option.
    container.close()
    return opened(pattern_type="none")


@contextmanager
def open_track(source: Source, kind: Literal["video", "audio"]) -> Iterator[Track]:
    """Any failure to read it, inside the block too, becomes `Unavailable`."""
    path = Path(source.location)
    if not path.is_file():
        raise Unavailable("lost", f"there is no file {source.location}")
    try:
        with open_file(path) as container:
            # Invented times would put an AVI one frame late.
            container.flags &= ~Flags.gen_pts.value
            track = Track(container, _main_stream(container, kind), source)
            if min(track.declared_length, track.length or float("inf")) > MAX_SECONDS:
                raise Unavailable("lost", TOO_LONG)
            yield track
    except av.FFmpegError as error:
        raise Unavailable("lost", f"the file cannot be decoded: {error.strerror}") from error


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
