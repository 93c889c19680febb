"""Opening a media file, and choosing its video or audio track."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import av
from av.container import Flags, InputContainer
from av.stream import Disposition

from avcap.core.clips import Source, Unavailable
from avcap.core.file_names import readable
from avcap.core.fingerprints import identity
from avcap.media.clock import KeyframeIndex
from avcap.media.findings import Findings, losing_only_this_clip
from avcap.media.track import MAX_SECONDS, TOO_LONG, Track, demux

# PyAV 18 raises on a tag that is not UTF-8 unless told otherwise. PyAV 19 never does, and rejects the argument.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}


def open_file(path: Path, **options: str) -> InputContainer:
    # FFmpeg never mistakes an absolute path for a URL, and the whitelist keeps a playlist from reaching the network.
    options["protocol_whitelist"] = "file"
    container = av.open(str(path.absolute()), "r", container_options=options, **_LENIENT_TAGS)
    if container.format.name == "image2" and "pattern_type" not in options:
        # This demuxer takes `100%d.png` for a numbered sequence. Any other would warn that the option is unused.
        container.close()
        return open_file(path, pattern_type="none")
    container.flags &= ~Flags.gen_pts.value  # generated timestamps would make an AVI one frame late
    return container


def file_of(source: Source) -> Path:
    path = Path(source.location)
    if not path.is_file():
        raise Unavailable("lost", f"there is no file {readable(source.location)}")
    return path


@contextmanager
def open_track(source: Source, kind: Literal["video", "audio"], findings: Findings | None = None) -> Iterator[Track]:
    """Any failure to read the track, even inside the `with` block, is raised as `Unavailable`."""
    with losing_only_this_clip(), open_file(path := file_of(source).absolute()) as container:
        read_index = lambda: _index_of(path, identity(Source(str(path))))  # noqa: E731
        track = Track(container, _main_stream(container, kind), source, findings or Findings(), read_index)
        may_be_long = not track.may_jump or (container.duration or 0) > MAX_SECONDS * av.time_base
        if may_be_long and (track.length or math.inf) > MAX_SECONDS and track.whole_length() > MAX_SECONDS:
            raise Unavailable("lost", TOO_LONG)
        yield track
        track.check_damage()


@lru_cache(maxsize=16)
def _index_of(path: Path, _identity: str) -> KeyframeIndex:
    """Cached by path and content, since indexing reads every packet, and one file may hold many clips."""
    with open_file(path) as container:
        return KeyframeIndex.of(container, demux(container, Findings()))


def _main_stream(container: InputContainer, kind: Literal["video", "audio"]) -> Any:
    """The ffmpeg command's choice: the default track, then the one with the most pixels or channels."""

    def rank(stream: Any) -> tuple[bool, int]:
        codec, is_default = stream.codec_context, bool(stream.disposition & Disposition.default)
        return is_default, codec.width * codec.height if kind == "video" else codec.channels

    streams = [s for s in getattr(container.streams, kind) if not s.disposition & Disposition.attached_pic]
    if not streams:
        raise Unavailable("absent", f"the file has no {kind} track")
    decodable = [s for s in streams if s.codec_context is not None]
    if not decodable:
        raise Unavailable("lost", f"there is no decoder for the {kind} track")
    return max(decodable, key=rank)
