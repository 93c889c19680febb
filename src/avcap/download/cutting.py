"""Cutting a span from a source video by stream copy, without re-encoding.

A stream copy must begin at a key frame, so the cut file has a margin. The returned Source locates the span within it.
"""

import logging
import math
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import av
import ffmpeg

from avcap.core.clips import Source
from avcap.download.failures import Failure
from avcap.download.receipts import Fetched
from avcap.media.container import open_file

MARGIN_SECONDS = 2.0  # for reordered frames, and for sound decoders to settle
MAX_TIMESCALE = 2**31 - 1
# Cuts in these containers keep their time stamps and rotation. Sources in any other are kept whole.
_MUXERS = {"mov,mp4,m4a,3gp,3g2,mj2": "mp4", "matroska,webm": "matroska"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Timeline:
    muxer: str | None
    origin: float  # the first time stamp, which avcap's readers treat as time 0
    duration: float
    timescale: int  # ticks per second at which every stream's time stamps are integers


def _timeline(path: Path) -> _Timeline:
    """Ask PyAV, which later decodes the file, and not ffprobe: FFmpeg versions disagree on a file's start time."""
    with open_file(path) as container:
        streams = (*container.streams.video, *container.streams.audio)
        return _Timeline(
            _MUXERS.get(container.format.name),
            (container.start_time or 0) / av.time_base,
            (container.duration or math.inf) / av.time_base,
            math.lcm(*(stream.time_base.denominator for stream in streams if stream.time_base)),
        )


class SourceVideo:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._timeline = _timeline(path)
        except av.FFmpegError as error:
            raise Failure("what the site sent is not a video or a sound") from error

    def cut(self, span: Source, pictures: bool, target: Path) -> Fetched:
        """Save `span` as `target` plus a suffix. Without `pictures`, only the audio is copied."""
        start, duration = span.start or 0.0, self._timeline.duration
        if start and start >= duration:
            return f"the source video ends at {duration:g} s, before the clip starts"
        if self._timeline.muxer and (start > MARGIN_SECONDS or (span.end or duration) + MARGIN_SECONDS < duration):
            try:
                copy, skipped = self._copy_span(span, pictures)
            except (ffmpeg.Error, av.FFmpegError) as error:
                cause = getattr(error, "stderr", error)
                log.warning("Keeping all of %s, as it cannot be cut: %s", span.location, cause)
            else:
                path = copy.replace(f"{target}{copy.suffix}")
                end = span.end and round(span.end - skipped, 6)
                return Source(str(path), "file", max(round(start - skipped, 6), 0.0), end)
        return Source(str(self._keep_whole(target)), "file", span.start, span.end)

    def _copy_span(self, span: Source, pictures: bool) -> tuple[Path, float]:
        """The cut file, and the time in the source, in seconds, at which it starts."""
        seek = max((span.start or 0) - MARGIN_SECONDS, 0)
        limits = ({"ss": seek} if seek else {}) | ({"to": span.end + MARGIN_SECONDS} if span.end else {})
        copy, shift = self._copy(self.path, "cut", pictures, limits), 0.0
        if self._timeline.muxer == "matroska":  # its duration counts from time 0, so shift the cut to start near 0
            shift = max(math.floor(_timeline(copy).origin * 10 - 1), 0) / 10
        if shift:
            copy = self._copy(copy, "shifted", pictures, {"itsoffset": -shift})
        return copy, _timeline(copy).origin + shift - self._timeline.origin

    def _copy(self, path: Path, name: str, pictures: bool, reading: dict[str, float]) -> Path:
        source, copy = ffmpeg.input(f"file:{path}", **reading), path.with_stem(name)
        streams = [source["V?"], source["a?"]] if pictures else [source["a?"]]
        writing: dict[str, Any] = {"c": "copy", "f": self._timeline.muxer, "copyts": None, "map_chapters": -1}
        if self._timeline.muxer == "mp4" and self._timeline.timescale <= MAX_TIMESCALE and _can_set_timescale():
            writing["movie_timescale"] = self._timeline.timescale  # or each stream's start is rounded to milliseconds
        output = ffmpeg.output(*streams, f"file:{copy}", avoid_negative_ts="disabled", **writing)
        output.global_args("-nostdin", "-v", "error").run(overwrite_output=True, quiet=True)
        return copy

    def _keep_whole(self, target: Path) -> Path:
        """Keep the uncut video, in a single copy that all of its spans share."""
        kept = target.with_name(f"{self.path.parent.name}-{self.path.stat().st_size}{self.path.suffix}")
        if not kept.exists():
            Path(shutil.copyfile(self.path, self.path.with_name("whole"))).replace(kept)
        return kept


@cache
def _can_set_timescale() -> bool:
    """The option was added after ffmpeg 4."""
    return b"movie_timescale" in subprocess.run(["ffmpeg", "-h", "muxer=mp4"], capture_output=True).stdout
