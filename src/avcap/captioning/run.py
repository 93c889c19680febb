"""Captioning many files, a batch of scenes at a time. Each batch is saved before the next begins."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice, pairwise
from pathlib import Path

from avcap.captioning.files import Caption, Captioned, MediaFile
from avcap.captioning.listening import Heard, Listener
from avcap.captioning.outputs.base import Finished, Output, Recipe
from avcap.captioning.rows import Times, cues_of, rows_of
from avcap.captioning.scenes import Bounds, find_bounds
from avcap.captioning.settings import Cutting
from avcap.captioning.status import StatusLine, clock, showing, tell
from avcap.captioning.subtitling import CHARACTERS_PER_SECOND, is_too_fast
from avcap.captioning.urls import Downloads
from avcap.core.clips import Source, Unavailable
from avcap.core.fingerprints import identity
from avcap.core.keys import digest
from avcap.formats.journal import Journal
from avcap.media.frames import FPS
from avcap.records.adoption import old_identity
from avcap.records.clips import is_read_as_before
from avcap.systems.predictor import Prediction, Predictor

FrameSpan = tuple[int, int] | None  # in frames; None for a whole file of unknown length


@dataclass
class FileProgress:
    """One file, and how far it has come."""

    file: MediaFile
    journal: Journal
    content: str  # changes with the file
    key: str  # changes with the file and with the settings
    spans: list[FrameSpan] = field(default_factory=list)  # empty until it is cut
    predictions: dict[FrameSpan, Prediction] = field(default_factory=dict)
    heard: Heard | None = None

    @property
    def is_done(self) -> bool:
        return self.heard is not None and len(self.spans) == len(self.predictions)

    @property
    def times(self) -> list[Times]:
        return [tuple(round(frame / FPS, 3) for frame in span or ()) for span in self.spans]

    @property
    def starts(self) -> list[float]:
        return [own[0] if own else 0.0 for own in self.times]


class Run:
    def __init__(
        self,
        predictor: Predictor,
        listener: Listener,
        recipe: str,
        cutting: Cutting,
        output: Output,
        length: str | None,
    ) -> None:
        """`length` says how much of what is heard joins a caption. With None, the system's caption stands."""
        self._predictor, self._listener, self._recipe = predictor, listener, recipe
        self._cutting, self._output, self._length, self._downloads = cutting, output, length, Downloads()
        self._captions: dict[MediaFile, Sequence[Caption]] = {}
        self._problems: dict[Path | str, str] = {}

    def caption(self, files: Sequence[MediaFile]) -> Captioned:
        refused = self._output.claim(Recipe(self._recipe, self._listener.key))
        for file, reason in refused.items():
            self._report(file, reason)
        jobs = [self._resume(file) for file in files if file not in refused]
        self._finish(job for job in jobs if job.is_done)
        waiting = [job for job in jobs if not job.is_done]
        if len(waiting) < len(jobs):
            tell(f"{len(jobs) - len(waiting)} of {len(files)} files were done before.")
        with showing(len(files), len(files) - len(waiting)) as status, closing(self._downloads):
            parts = self._parts(waiting, status)
            while batch := list(islice(parts, self._predictor.clips_at_once)):
                self._caption_batch(batch, status)
        return Captioned([row for file in files for row in self._captions.get(file, [])], self._problems)

    def _resume(self, file: MediaFile) -> FileProgress:
        source = Source(file.url, "url") if file.url else Source(os.path.realpath(file.path))
        content, journal = identity(source), self._output.journal(file)
        job = FileProgress(file, journal, content, self._key(content))
        # Migration: captions from release 0.2.0 move to the new key, unless that release misread the file.
        if not file.url and (bounds := journal.get(old_key := self._key(old_identity(source)))) is not None:
            entries = {_entry(job.key, span): journal.get(_entry(old_key, span)) for span in _spans(bounds)}
            is_right = all(is_read_as_before(source, encoder) for encoder in self._predictor.encoders.values())
            journal.update(({job.key: bounds, **entries} if is_right else {}) | {old_key: None})
        if (bounds := journal.get(job.key)) is not None:
            job.spans = _spans(bounds)
            job.heard = self._listener.recall(journal, content, job.starts)
        for span in job.spans:
            if kept := journal.get(_entry(job.key, span)):
                caption, absence = kept
                job.predictions[span] = Prediction(caption, Unavailable("absent", absence) if absence else None)
        return job

    def _key(self, content: str) -> str:
        return digest([self._recipe, self._output.is_timed, content], length=24)

    def _parts(self, jobs: Iterable[FileProgress], status: StatusLine) -> Iterator[tuple[FileProgress, FrameSpan]]:
        """Each file is downloaded, cut and listened to only when its turn comes."""
        for job in jobs:
            try:
                self._prepare(job, status)
            except Unavailable as cause:
                self._report(job.file, cause.reason)
                self._downloads.discard(job.file)
                status.advance(1)
                continue
            status.advance(len(job.predictions) / len(job.spans))
            if job.is_done:
                self._finish([job])
            yield from [(job, span) for span in job.spans if span not in job.predictions]

    def _prepare(self, job: FileProgress, status: StatusLine) -> None:
        name = job.file.id
        status.show(f"{'downloading' if job.file.url else 'reading'} {name}")
        source = self._source(job)
        if not job.spans:
            bounds = find_bounds(
                source, self._cutting, self._output.is_timed, lambda at: status.show(f"cutting {name} at {clock(at)}")
            )
            job.journal.update({job.key: bounds})
            job.spans = _spans(bounds)
        recording = job.journal, job.content, job.starts
        job.heard = self._listener.recall(*recording) or self._listener.listen(
            *recording, source, lambda at: status.show(f"listening to {name} at {clock(at)}")
        )

    def _source(self, job: FileProgress, span: FrameSpan = None) -> Source:
        path = str(self._downloads.path(job.file))
        if span is None or len(job.spans) == 1:  # with no span, the file is read exactly as in the workflow
            return Source(path)
        return Source(path, start=span[0] / FPS, end=span[1] / FPS)

    def _caption_batch(self, batch: list[tuple[FileProgress, FrameSpan]], status: StatusLine) -> None:
        job, span = batch[0]
        status.show(f"captioning {job.file.id}" + (f" at {clock(span[0] / FPS)}" if span else ""))
        parts = {str(place): part for place, part in enumerate(batch)}
        predictions = self._predictor.caption(
            {name: self._source(job, span) for name, (job, span) in parts.items()},
            {name: span[1] - span[0] for name, (_, span) in parts.items() if span},
        )
        for name, (job, span) in parts.items():
            caption, cause = job.predictions[span] = predictions[name]
            if cause is None or cause.status == "absent":  # a scene that could not be read is tried again next time
                job.journal.update({_entry(job.key, span): [caption, cause and cause.reason]})
            status.advance(1 / len(job.spans))
        self._finish({job.file: job for job, _ in batch if job.is_done}.values())

    def _finish(self, jobs: Iterable[FileProgress]) -> None:
        finished = {job.file: result for job in jobs if (result := self._result(job))}
        self._output.write(finished)
        self._captions.update({file: result.rows for file, result in finished.items()})

    def _result(self, job: FileProgress) -> Finished | None:
        """None if the file gave nothing. Its problems are reported."""
        assert job.heard
        self._downloads.discard(job.file)
        seen = [job.predictions[span].caption for span in job.spans]
        rows = rows_of(job.file, job.times, seen, job.heard, self._length)
        cues = cues_of(job.times, seen, job.heard) if self._output.is_timed else []
        causes = [cause for cause in (*(own.cause for own in job.predictions.values()), job.heard.loss) if cause]
        losses = [cause for cause in causes if cause.status == "lost"]
        if not rows and not cues:
            self._report(job.file, (losses or causes)[0].reason if causes else "no model gave a caption")
            return None
        if losses:
            self._report(job.file, f"{losses[0].reason}; the rest of it is captioned")
        if hurried := sum(map(is_too_fast, cues)):
            limit = f"{CHARACTERS_PER_SECOND} characters a second"
            tell(f"{job.file.location}: {hurried} of {len(cues)} subtitles exceed {limit}, to keep up with the speech.")
        return Finished(rows, cues)

    def _report(self, file: MediaFile, reason: str) -> None:
        self._problems[file.location] = reason
        tell(f"{file.location}: {reason}")


def _spans(bounds: Bounds) -> list[FrameSpan]:
    return [*pairwise(bounds)] or [None]


def _entry(key: str, span: FrameSpan) -> str:
    return f"{key} {span[0] if span else 'whole'}"
