"""One search: bring the index up to date, then rank. If it is up to date, torch is never imported."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from avcap.captioning.files import MediaFile
from avcap.core.fingerprints import MISSING, Fingerprints
from avcap.finding.index import SearchIndex, SpeechEntry, VisualEntry
from avcap.finding.phrases import Phrase
from avcap.finding.query import QueryEncoder
from avcap.finding.ranking import IndexedFile, Moment, best_moments
from avcap.finding.settings import FindSettings
from avcap.settings.hardware import Hardware


@dataclass(frozen=True)
class Found:
    moments: list[Moment]  # best first
    problems: dict[Path, str]  # why each of these files could not be searched in full


def search(query: str, files: Sequence[MediaFile], settings: FindSettings, hardware: Hardware) -> Found:
    vector = QueryEncoder(settings.weights)(query)  # first, so that unusable weights are reported before any indexing
    index = SearchIndex(settings)
    paths = {file: os.path.abspath(file.path) for file in files}  # noqa: PTH100 (Path is slow for many files)
    with Fingerprints(os.path.commonpath(list(paths.values()))) as known:
        fingerprints = {file: known.of(path) for file, path in paths.items()}

    def read(key: str) -> tuple[VisualEntry, SpeechEntry] | None:
        visual, speech = index.visual(key), SpeechEntry([]) if settings.no_speech else index.speech(key)
        return (visual, speech) if visual and visual.is_finished and speech else None

    entries = {key: read(key) for key in fingerprints.values() if key != MISSING}
    if new := {key: file.path for file, key in fingerprints.items() if key != MISSING and not entries[key]}:
        from avcap.finding.indexing import Indexer

        Indexer(index, settings, hardware).add(new)
        entries |= {key: read(key) for key in new}

    indexed, problems = [], {}
    for file, key in fingerprints.items():
        if not (entry := entries.get(key)):
            problems[file.path] = "the file cannot be read" if file.path.exists() else "there is no such file"
            continue
        visual, speech = entry
        indexed.append(IndexedFile(file.id, file.path, visual, speech.sentences))
        if problem := visual.problem or speech.problem:
            problems[file.path] = problem
    return Found(best_moments(indexed, vector, Phrase(query), settings.top), problems)
