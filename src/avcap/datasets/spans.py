"""Turning captions with start and end times into clips."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path

from avcap.core.clips import Source
from avcap.core.errors import UserError
from avcap.datasets.sources import Candidate
from avcap.formats.annotations import WHOLE, Span, span_id
from avcap.settings.dataset import DatasetSettings

FILES_TO_PROBE = 5


def with_spans(
    candidates: dict[str, Candidate], spans: Mapping[str, Mapping[Span, list[str]]], settings: DatasetSettings
) -> tuple[dict[str, Candidate], dict[str, list[str]]]:
    """Apply the captions' spans. An id with several becomes several clips. Returns all clips, and the new captions."""
    pending = {
        clip_id: span
        for clip_id, clip in candidates.items()
        if (clip_id in spans or clip.info.start or clip.info.end)
        and len(own := spans.get(clip_id, ())) < 2
        and clip.video.kind != "none"
        and _span_of(clip.video) == WHOLE
        and (span := next(iter(own), (clip.info.start, clip.info.end))) != WHOLE
    }
    by_source = {candidates[clip_id].video: span for clip_id, span in pending.items()}
    has_whole_videos = any(len(own) > 1 for own in spans.values())  # a file with several spans cannot be trimmed
    if pending and _are_cut_already(by_source, has_whole_videos, candidates, settings):
        pending = {}
    if not (pending or spans):
        return candidates, {}
    clips, captions = {}, {}
    for clip_id, clip in candidates.items():
        if clip_id in spans and not _agrees(_span_of(clip.video), spans[clip_id]):
            raise UserError(f"Clip {clip_id!r} has one span in the clips table, and another in the captions. Keep one.")
        if len(spans.get(clip_id, ())) < 2:
            clips[clip_id] = _cut(clip, pending[clip_id]) if clip_id in pending else clip
            continue
        for span, texts in spans[clip_id].items():
            name = span_id(clip_id, span)
            if name != clip_id and name in candidates:
                raise UserError(f"A span of {clip_id!r} would get the id {name!r}, which is taken. Rename that clip.")
            clips[name], captions[name] = _cut(clip, span), texts
    return clips, captions


def _span_of(source: Source) -> Span:
    return source.start, source.end


def _agrees(listed: Span, captioned: Iterable[Span]) -> bool:
    """Whether a span in the captions matches the span in the clips table. A missing start or end matches any."""
    start, end = listed
    return listed == WHOLE or any(first in (None, start or 0) and last in (None, end) for first, last in captioned)


def _cut(clip: Candidate, span: Span) -> Candidate:
    video, audio = (replace(source, start=span[0], end=span[1]) for source in (clip.video, clip.audio))
    return replace(clip, video=video, audio=audio)


def _are_cut_already(
    spans: dict[Source, Span], has_whole_videos: bool, candidates: dict[str, Candidate], settings: DatasetSettings
) -> bool:
    """Whether the files are already trimmed, with spans that refer to the source videos. Judged by a few durations."""
    if settings.layout != "plain":
        return True
    files = {source: (start or 0, end) for source, (start, end) in spans.items() if source.kind == "file"}
    # A trimmed file and its source differ most in length if the span starts late or, failing that, ends early.
    ordered = sorted(files, key=lambda own: (-files[own][0], files[own][1] or 0, own.location))
    verdicts = []
    for source in islice((own for own in ordered if Path(own.location).is_file()), FILES_TO_PROBE):
        start, end = files[source]
        if seconds := _duration(Path(source.location)):
            # A trimmed file lasts about end - start, and a whole one at least end. The threshold lies halfway.
            verdicts.append(seconds < (end - start / 2 if end else start) + 0.1)
    if has_whole_videos:
        return bool(verdicts) and all(verdicts)
    if verdicts:
        return 2 * sum(verdicts) > len(verdicts)
    return any(clip.is_from_media or (clip.info.url and clip.video.kind == "file") for clip in candidates.values())


def _duration(path: Path) -> float | None:
    import av  # slow to import, and most plans open no media

    from avcap.media.container import open_file

    try:
        with open_file(path) as container:
            return container.duration / av.time_base if container.duration else None
    except (av.FFmpegError, OSError):
        return None
