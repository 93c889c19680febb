"""Captioning many files, a batch of scenes at a time. Each batch is saved before the next begins."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise
from pathlib import Path

from avcap.captioning.files import Caption, Captioned, MediaFile
from avcap.captioning.outputs import Output
from avcap.captioning.scenes import Bounds, find_bounds
from avcap.captioning.settings import Cutting
from avcap.captioning.status import StatusLine, showing, tell
from avcap.core.clips import Source, Unavailable
from avcap.core.fingerprints import identity
from avcap.core.keys import digest
from avcap.media.frames import FPS
from avcap.records.adoption import old_identity
from avcap.records.clips import is_read_as_before
from avcap.systems.predictor import Prediction, Predictor

FrameSpan = tuple[int, int] | None  # in frames; None for a whole file of unknown length


@dataclass
class FileProgress:
    """One file, and how far it has come."""

    file: MediaFile
    key: str  # changes with the file and with the settings
    spans: list[FrameSpan] = field(default_factory=list)  # empty until it is cut
    predictions: dict[FrameSpan, Prediction] = field(default_factory=dict)

    @property
    def is_done(self) -> bool:
        return 0 < len(self.spans) == len(self.predictions)

    def source(self, span: FrameSpan = None) -> Source:
        if span is None or len(self.spans) == 1:  # with no span, the file is read exactly as in the workflow
            return Source(str(self.file.path))
        return Source(str(self.file.path), start=span[0] / FPS, end=span[1] / FPS)

    def entry(self, span: FrameSpan) -> str:
        return f"{self.key} {span[0] if span else 'whole'}"


class Run:
    def __init__(self, predictor: Predictor, recipe: str, cutting: Cutting, output: Output) -> None:
        self._predictor, self._recipe, self._cutting, self._output = predictor, recipe, cutting, output
        self._journal = output.journal
        self._captions: dict[MediaFile, list[Caption]] = {}
        self._problems: dict[Path, str] = {}

    def caption(self, files: Sequence[MediaFile]) -> Captioned:
        refused = self._output.claim(self._recipe)
        for file, reason in refused.items():
            self._report(file, reason)
        jobs = [self._resume(file) for file in files if file not in refused]
        self._finish(job for job in jobs if job.is_done)
        waiting = [job for job in jobs if not job.is_done]
        if len(waiting) < len(jobs):
            tell(f"{len(jobs) - len(waiting)} of {len(files)} files were done before.")
        with showing(len(files), len(files) - len(waiting)) as status:
            parts = self._parts(waiting, status)
            while batch := list(islice(parts, self._predictor.clips_at_once)):
                self._caption_batch(batch, status)
        return Captioned([row for file in files for row in self._captions.get(file, [])], self._problems)

    def _resume(self, file: MediaFile) -> FileProgress:
        source = Source(os.path.realpath(file.path))
        key, old_key = (
            digest([self._recipe, self._output.is_timed, own], length=24)
            for own in (identity(source), old_identity(source))
        )
        job = FileProgress(file, key)
        # Migration: captions from release 0.2.0 move to the new key, unless that release misread the file.
        if (bounds := self._journal.get(old_key)) is not None:
            entries = {
                job.entry(span): self._journal.get(FileProgress(file, old_key).entry(span)) for span in _spans(bounds)
            }
            is_right = all(is_read_as_before(source, encoder) for encoder in self._predictor.encoders.values())
            self._journal.update(({key: bounds, **entries} if is_right else {}) | {old_key: None})
        if (bounds := self._journal.get(job.key)) is not None:
            job.spans = _spans(bounds)
        for span in job.spans:
            if kept := self._journal.get(job.entry(span)):
                caption, absence = kept
                job.predictions[span] = Prediction(caption, Unavailable("absent", absence) if absence else None)
        return job

    def _parts(self, jobs: Iterable[FileProgress], status: StatusLine) -> Iterator[tuple[FileProgress, FrameSpan]]:
        """Each file is cut only when its turn comes."""
        for job in jobs:
            try:
                job.spans = job.spans or self._cut(job, status)
            except Unavailable as cause:
                self._report(job.file, cause.reason)
                status.advance(1)
                continue
            status.advance(len(job.predictions) / len(job.spans))
            yield from [(job, span) for span in job.spans if span not in job.predictions]

    def _cut(self, job: FileProgress, status: StatusLine) -> list[FrameSpan]:
        def reached(seconds: float) -> None:
            status.show(f"cutting {job.file.id} at {_clock(seconds)}")

        bounds = find_bounds(job.source(), self._cutting, self._output.is_timed, reached)
        self._journal.update({job.key: bounds})
        return _spans(bounds)

    def _caption_batch(self, batch: list[tuple[FileProgress, FrameSpan]], status: StatusLine) -> None:
        job, span = batch[0]
        status.show(f"captioning {job.file.id}" + (f" at {_clock(span[0] / FPS)}" if span else ""))
        parts = {str(place): part for place, part in enumerate(batch)}
        predictions = self._predictor.caption(
            {name: job.source(span) for name, (job, span) in parts.items()},
            {name: span[1] - span[0] for name, (_, span) in parts.items() if span},
        )
        kept = {}
        for name, (job, span) in parts.items():
            caption, cause = job.predictions[span] = predictions[name]
            if cause is None or cause.status == "absent":  # a scene that could not be read is tried again next time
                kept[job.entry(span)] = [caption, cause and cause.reason]
            status.advance(1 / len(job.spans))
        self._journal.update(kept)
        self._finish({job.file: job for job, _ in batch if job.is_done}.values())

    def _finish(self, jobs: Iterable[FileProgress]) -> None:
        finished = {}
        for job in jobs:
            captions = [
                Caption(job.file.id, text, job.file.path, *(round(frame / FPS, 3) for frame in span or ()))
                for span in job.spans
                if (text := job.predictions[span].caption) is not None
            ]
            causes = [cause for _, cause in job.predictions.values() if cause]
            losses = [cause for cause in causes if cause.status == "lost"]
            if not captions:
                self._report(job.file, (losses or causes)[0].reason if causes else "no model gave a caption")
                continue
            if losses:
                self._report(job.file, f"{losses[0].reason}; the rest of it is captioned")
            finished[job.file] = captions
        self._output.write(finished)
        self._captions.update(finished)

    def _report(self, file: MediaFile, reason: str) -> None:
        self._problems[file.path] = reason
        tell(f"{file.path}: {reason}")


def _spans(bounds: Bounds) -> list[FrameSpan]:
    return [*pairwise(bounds)] or [None]


def _clock(seconds: float) -> str:
    return f"{seconds // 60:.0f}:{int(seconds) % 60:02}"
