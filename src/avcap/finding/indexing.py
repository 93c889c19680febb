"""Adding files to the search index: their scenes, the embeddings of their frames, and their transcripts."""

import math
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import numpy as np

from avcap.captioning.scenes import divide, scan, scene_cuts
from avcap.captioning.status import showing
from avcap.core.clips import Source, Unavailable
from avcap.core.errors import UserError
from avcap.core.prefetch import each_ahead
from avcap.core.settings import validated
from avcap.encoders.base import VisualNetwork
from avcap.encoders.extract import visual_features
from avcap.finding.index import SearchIndex, SpeechEntry, VisualEntry
from avcap.finding.phrases import Sentence, normalise
from avcap.finding.settings import FindSettings
from avcap.hearing.settings import HearingSettings
from avcap.hearing.speech import Transcriber
from avcap.media.frames import FPS
from avcap.settings.hardware import Hardware

FILES_AT_ONCE = 16  # so that frames of short clips fill the encoder's batches
LONGEST_SCENE_SECONDS = 60  # a scene gives one result at most, so a longer shot is divided
PART_SECONDS = 300  # a long video is saved after each part, and a killed run resumes from there


class Indexer:
    """It loads each network only when a file needs it."""

    def __init__(self, index: SearchIndex, settings: FindSettings, hardware: Hardware) -> None:
        self._index, self._encoder, self._hardware = index, settings.encoder, hardware
        # Checked only here, since checking a language imports transformers, which a second search must not wait for.
        given = settings.model_dump(include=set(HearingSettings.model_fields), exclude_none=True)
        self._hearing = validated(HearingSettings, given)

    def add(self, files: Mapping[str, Path]) -> None:
        """`files` are by fingerprint. The index is consulted batch by batch, to reuse what a parallel run has added."""
        fingerprints = list(files)
        with showing(len(files), 0) as self._status:
            for first in range(0, len(files), FILES_AT_ONCE):
                batch = {key: files[key] for key in fingerprints[first : first + FILES_AT_ONCE]}
                self._embed(batch)
                for key, path in batch.items():
                    if not self._hearing.no_speech and not self._index.speech(key):
                        self._index.save_speech(key, self._transcribe(path))
                    self._status.advance(1)

    def _embed(self, files: Mapping[str, Path]) -> None:
        entries = dict(zip(files, each_ahead(self._with_scenes, files.items(), self._hardware.threads), strict=True))
        parts = {
            f"{key} {start}": (key, start, min(start + PART_SECONDS, entry.seconds))
            for key, entry in entries.items()
            if not entry.is_finished
            for start in range(int(entry.done), math.ceil(entry.seconds), PART_SECONDS)
        }
        if not parts:
            return

        def locate(part: str) -> Source:
            key, start, end = parts[part]
            return Source(str(files[key]), start=start, end=end)

        self._status.show(f"indexing {next(iter(files.values()))}")
        for part, features in visual_features([*parts], self._encoder, locate, self._hardware, loaded=self._network):
            key, start, end = parts[part]
            entry = entries[key]
            self._status.show(f"indexing {files[key]}: {end / entry.seconds:.0%}")
            if features.facts["status"] == "ok":
                vectors = np.asarray(features.values)
                # Each is from the middle of its window, and a part shorter than a window is one window.
                window = min(self._encoder.stride / FPS, end - start)
                times = start + window * (np.arange(len(vectors)) + 0.5)
                entry.extend(times, vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
            else:
                entry.problem = features.facts["reason"]
            entry.done = end
            self._index.save_visual(key, entry)

    def _with_scenes(self, file: tuple[str, Path]) -> VisualEntry:
        key, path = file
        if entry := self._index.visual(key):
            return entry
        try:
            frames, transitions = scan(Source(str(path)), True, lambda _: self._status.show(f"cutting {path}"))
            bounds = divide([0, *scene_cuts(frames, transitions), frames], LONGEST_SCENE_SECONDS * FPS)
            entry = VisualEntry(np.array(bounds) / FPS)
        except Unavailable as cause:
            entry = VisualEntry(problem=cause.reason if cause.status == "lost" else "")
        self._index.save_visual(key, entry)
        return entry

    def _transcribe(self, path: Path) -> SpeechEntry:
        self._status.show(f"transcribing {path}")
        try:
            segments = self._transcriber.segments(Source(str(path)))
        except Unavailable as cause:
            return SpeechEntry([], cause.reason)
        except UserError as error:
            raise UserError(f"{error} With --no-speech, only the pictures are searched.") from error
        return SpeechEntry([Sentence(own.start, own.end, own.text, normalise(own.text)) for own in segments])

    @cached_property
    def _network(self) -> VisualNetwork:
        return self._encoder.load(self._hardware.start())

    @cached_property
    def _transcriber(self) -> Transcriber:
        return Transcriber(self._hardware.start(), self._hearing.language, self._hearing.speech_model)
