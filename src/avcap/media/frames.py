"""Reading a clip's frames, at 24 frames a second."""

import math
from collections import deque
from collections.abc import Callable, Iterator

from av import CodecContext, Packet, VideoFrame

from avcap.core.clips import Source, Unavailable
from avcap.media.colour import HDR_TRANSFERS, has_unusual_matrix
from avcap.media.container import file_of, open_track
from avcap.media.findings import Findings, losing_only_this_clip
from avcap.media.images import image_frames, open_image
from avcap.media.pixels import MAX_PIXELS, TOO_LARGE, Display, alpha_plane
from avcap.media.track import MAX_SECONDS, TOO_LONG, Track

FPS = 24
SQUARE_ENOUGH = 0.01  # a pixel aspect ratio this close to 1 only compensates for rounding the size to even numbers
MAX_PIXEL_ASPECT = 10  # a ratio beyond this, either way, comes from a damaged header
ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own decoders ignore WebM's alpha
REORDERED_FRAMES = 17  # the most that H.264 allows
RELIABLE_TIMESTAMPS = ("mov", "matroska")  # containers whose packets are whole frames, with true presentation times

Timed = tuple[VideoFrame, float, float]  # with the seconds at which it begins and ends


def read_frames(
    source: Source, is_wanted: Callable[[int], bool] | None = None, findings: Findings | None = None
) -> Iterator[VideoFrame]:
    """A frame for each 24th of a second, and at least one, dropped or repeated as by ffmpeg's `fps` filter.

    A repeated frame is the same object. Use `Pixels` to convert frames to RGB. Where `is_wanted(index)` is false,
    decoding may be skipped and an earlier frame repeated. `findings` is filled in as frames are read.
    """
    findings = findings or Findings()
    with losing_only_this_clip():
        if image := open_image(file_of(source)):
            with image:
                start = source.start or 0
                timed = image_frames(image, findings, still_seconds=1 / FPS)
                yield from _at_fixed_rate(((x, begins - start, ends - start) for x, begins, ends in timed), source)
        else:
            with open_track(source, "video", findings) as track:
                yield from _at_fixed_rate(_video_frames(track, is_wanted), source)


def _at_fixed_rate(frames: Iterator[Timed], source: Source) -> Iterator[VideoFrame]:
    last_tick = math.inf if source.end is None else max(1, _tick(source.end - (source.start or 0)))
    tick, shown, shown_until = 0, None, 0.0
    for frame, begins, ends in frames:
        if begins > MAX_SECONDS and source.end is None:
            raise Unavailable("lost", TOO_LONG)
        while shown is not None and tick < min(_tick(begins), last_tick):
            yield shown
            tick += 1
        if tick >= last_tick:
            return
        shown, shown_until = frame, ends
    if shown is None:
        raise Unavailable("lost", "the video track holds no pictures that can be decoded")
    if source.start and shown_until <= 0:
        raise Unavailable("lost", f"the video ends before the clip's start at {source.start:g} s")
    for _ in range(tick, int(min(max(1, _tick(min(shown_until, MAX_SECONDS))), last_tick))):
        yield shown


def _tick(seconds: float) -> int:
    return math.floor(seconds * FPS + 0.5 + 1e-6)  # halves round up, whatever the float error


def _video_frames(track: Track, is_wanted: Callable[[int], bool] | None) -> Iterator[Timed]:
    if track.decoder.width * track.decoder.height > MAX_PIXELS:
        raise Unavailable("lost", TOO_LARGE)
    track.decoder.thread_count = 1  # clips are decoded in parallel instead
    frame_seconds = 1 / float(track.stream.guessed_rate or FPS)
    is_avi = track.container.format.name == "avi"
    ends, has_begun = -track.start, False

    def choose_decoder(packet: Packet) -> None:
        # Browsers declare alpha in recordings that have none, so check a packet and not the header.
        if not track.decoder.is_open and packet.has_sidedata("matroska_block_additional"):
            track.decoder = CodecContext.create(ALPHA_DECODERS[track.decoder.name], "r")
            track.decoder.thread_count = 1

    prepare_for = _frame_skipper(track, is_wanted) if is_wanted else None
    tagger = _DisplayTagger(track)
    for frame in track.decode(choose_decoder if track.decoder.name in ALPHA_DECODERS else prepare_for):
        # An AVI's frames are timed by when they leave the decoder, which holds some back to reorder them.
        delay = track.decoder.reorder_depth * frame_seconds if is_avi and frame.pts is None else 0
        begins = track.time_of(frame, otherwise=ends + delay) - delay
        if has_begun and track.is_stray(begins, ends):
            begins = ends
        ends, has_begun = begins + (track.duration(frame.duration) if frame.duration else frame_seconds), True
        tagger.tag(frame)
        yield frame, begins, ends


def _frame_skipper(track: Track, is_wanted: Callable[[int], bool]) -> Callable[[Packet], None] | None:
    """A function that tells the decoder, packet by packet, to drop frames that nothing needs. None if that is unsafe.

    Only B-frames are dropped: the frames shown before and after one come earlier in the file, so the time for which it
    is shown is already known.
    """
    # HEVC's decoder would also drop frames that a higher temporal layer refers to.
    if track.decoder.name != "h264" or not track.container.format.name.startswith(RELIABLE_TIMESTAMPS):
        return None
    recent: deque[int] = deque(maxlen=REORDERED_FRAMES)

    def prepare_for(packet: Packet) -> None:
        is_spare = False
        if (stamp := packet.pts) is not None and not packet.is_discard:
            following = min((other for other in recent if other > stamp), default=None)
            if following is not None and min(recent) < stamp:
                ticks = range(*(max(0, _tick(track.seconds(own))) for own in (stamp, following)))
                is_spare = len(ticks) <= FPS and not any(map(is_wanted, ticks))
            recent.append(stamp)
        track.decoder.skip_frame = "NONREF" if is_spare else "DEFAULT"

    return prepare_for


class _DisplayTagger:
    """Attaches a `Display` to transparent frames and those with non-square pixels, and records each correction."""

    def __init__(self, track: Track) -> None:
        self._track, self._corrections = track, track.findings.corrections
        self._aspect = _pixel_aspect(float(track.stream.sample_aspect_ratio or 1))
        self._format_name, self._has_alpha = "", False

    def tag(self, frame: VideoFrame) -> None:
        if self._track.may_jump:  # a broadcast changes between 4:3 and 16:9 from one programme to the next
            self._aspect = _pixel_aspect(float(self._track.decoder.sample_aspect_ratio or 1))
        if (form := frame.format).name != self._format_name:
            self._format_name = form.name
            self._has_alpha = form.has_palette or any(component.is_alpha for component in form.components)
        if frame.color_trc in HDR_TRANSFERS:
            self._corrections.add("hdr")
        if has_unusual_matrix(frame):
            self._corrections.add("matrix")
        if self._aspect != 1:
            self._corrections.add("aspect")
        if is_transparent := self._has_alpha and self._is_transparent(frame):
            self._corrections.add("alpha")
        if is_transparent or self._aspect != 1:
            frame.opaque = Display(self._aspect, is_transparent)  # PyAV's slot for the caller's own data

    def _is_transparent(self, frame: VideoFrame) -> bool:
        alpha = alpha_plane(frame, frame.width, frame.height)
        # In an AVI, the fourth byte of 32-bit RGB is often only padding, and then zero.
        return bool(alpha.min() < 255 and (self._track.container.format.name != "avi" or alpha.any()))


def _pixel_aspect(stated: float) -> float:
    return stated if abs(stated - 1) > SQUARE_ENOUGH and 1 / MAX_PIXEL_ASPECT <= stated <= MAX_PIXEL_ASPECT else 1


def spread(wanted: int, among: int) -> list[int]:
    """`wanted` evenly spaced indices below `among`: the middle of each of that many equal parts."""
    return [(2 * part + 1) * among // (2 * wanted) for part in range(wanted)]
