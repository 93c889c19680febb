"""The search index in the cache: two small files for each media file, named by a fingerprint of its content.

Each is replaced atomically, so neither a kill nor a parallel run can damage the index, and it needs no lock.
"""

import json
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from avcap.core.atomic import atomic_path, write_text
from avcap.core.cache import cache_folder
from avcap.core.keys import digest, readable_key
from avcap.finding.phrases import Sentence
from avcap.finding.settings import FindSettings
from avcap.hearing.speech import speech_key

VERSION = 1  # raise it when the same file would get other scenes, times or normalised text
RETRY_SECONDS = 24 * 3600  # a failure is remembered, or every search would decode the broken file again


@dataclass
class VisualEntry:
    """Times are in seconds. A file with no video has empty arrays."""

    scenes: np.ndarray = field(default_factory=lambda: np.zeros(0))  # each scene's start, then the last one's end
    times: np.ndarray = field(default_factory=lambda: np.zeros(0))  # of the embedded frames
    vectors: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float16))  # a unit vector for each
    done: float = 0.0  # how much of the file has been embedded
    problem: str = ""  # why some of it could not be

    @property
    def seconds(self) -> float:
        return float(self.scenes.max(initial=0))

    @property
    def is_finished(self) -> bool:
        return self.done >= self.seconds

    def extend(self, times: np.ndarray, vectors: np.ndarray) -> None:
        self.times = np.concatenate([self.times, times])
        self.vectors = np.concatenate([self.vectors.reshape(-1, vectors.shape[1]), vectors], dtype=np.float16)


@dataclass
class SpeechEntry:
    sentences: list[Sentence]
    problem: str = ""


class SearchIndex:
    """Entries by fingerprint. One that is missing, damaged or due for a retry is read as None."""

    def __init__(self, settings: FindSettings) -> None:
        encoder = settings.encoder
        seen = [encoder.feature_settings("auto"), encoder.weights_identity(), VERSION]  # precisions may mix
        said = [speech_key(settings.language, settings.speech_model), VERSION]
        self._visual = cache_folder() / "find" / readable_key(encoder.model, seen)
        self._speech = cache_folder() / "find" / readable_key("speech", said)

    def visual(self, fingerprint: str) -> VisualEntry | None:
        path = self._visual_path(fingerprint)
        try:
            stored = load(path.read_bytes())
        except (OSError, SafetensorError):
            return None
        problem = stored["problem"].tobytes().decode()
        entry = VisualEntry(stored["scenes"], stored["times"], stored["vectors"], stored["done"].item(), problem)
        return None if problem and _is_due(path) else entry

    def speech(self, fingerprint: str) -> SpeechEntry | None:
        path = self._speech_path(fingerprint)
        try:
            stored = json.loads(path.read_bytes())
        except (OSError, ValueError):
            return None
        entry = SpeechEntry(list(map(Sentence._make, stored["sentences"])), stored["problem"])
        return None if entry.problem and _is_due(path) else entry

    def save_visual(self, fingerprint: str, entry: VisualEntry) -> None:
        arrays = vars(entry) | {"done": np.array([entry.done]), "problem": np.frombuffer(entry.problem.encode(), "u1")}
        with atomic_path(self._visual_path(fingerprint)) as temporary:
            temporary.write_bytes(save(arrays))

    def save_speech(self, fingerprint: str, entry: SpeechEntry) -> None:
        write_text(self._speech_path(fingerprint), json.dumps(vars(entry)))

    def _visual_path(self, fingerprint: str) -> Path:
        return self._visual / f"{digest(fingerprint, 24)}.safetensors"

    def _speech_path(self, fingerprint: str) -> Path:
        return self._speech / f"{digest(fingerprint, 24)}.json"


def _is_due(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > RETRY_SECONDS
