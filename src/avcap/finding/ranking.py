"""Scoring the moments of indexed files against a query."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from avcap.finding.index import VisualEntry
from avcap.finding.phrases import Phrase, Sentence

CLIP_SECONDS = 31  # a file up to this long is a clip: it is scored as a whole, and gives one result
MOMENT_SECONDS = 15  # of a longer scene, only this much around its best frame is reported
# The best picture for a caption scores about 0.11 above a typical one. With this weight, a spoken phrase outranks that
# picture, and a single spoken word about ties with it.
SPEECH_WEIGHT = 0.25


class IndexedFile(NamedTuple):
    id: str
    path: Path
    visual: VisualEntry
    sentences: Sequence[Sentence]


class Moment(NamedTuple):
    id: str
    path: Path
    start: float  # seconds
    end: float
    score: float
    speech: str = ""  # the sentence that matches the query, if one does


def best_moments(files: Sequence[IndexedFile], vector: np.ndarray, phrase: Phrase, top: int) -> list[Moment]:
    """Best first. Moments of one file never overlap."""
    similarities = [file.visual.vectors @ vector if len(file.visual.times) else np.zeros(0) for file in files]
    # Sound with no picture is scored as if it had a typical one, so that it competes fairly with videos.
    typical = float(np.median(seen)) if len(seen := np.concatenate([np.zeros(0), *similarities])) else 0.0
    moments: list[Moment] = []
    for file, own in zip(files, similarities, strict=True):
        scenes = list(_scenes(file, own))
        candidates = [moment for _, moment in scenes]
        for match in phrase.matches(file.sentences):
            middle = (match.start + match.end) / 2
            picture = next((moment.score for start, moment in reversed(scenes) if start <= middle), typical)
            score = picture + SPEECH_WEIGHT * match.strength
            candidates.append(Moment(file.id, file.path, match.start, match.end, score, match.text))
        seconds = max(file.visual.seconds, file.sentences[-1].end if file.sentences else 0)
        moments += _without_overlaps(candidates, 1 if seconds <= CLIP_SECONDS else top)
    return [
        moment._replace(start=round(moment.start, 3), end=round(moment.end, 3), score=round(moment.score, 4))
        for moment in sorted(moments, key=lambda moment: -moment.score)[:top]
    ]


def _scenes(file: IndexedFile, similarities: np.ndarray) -> Iterator[tuple[float, Moment]]:
    """Each scene's start, and its best moment. A clip's scenes are scored as one."""
    bounds, times = file.visual.scenes, file.visual.times
    starts = bounds[:1] if file.visual.seconds <= CLIP_SECONDS else bounds[:-1]
    firsts = np.searchsorted(times, starts).tolist()
    for start, first, last in zip(starts.tolist(), firsts, [*firsts[1:], len(times)], strict=False):
        if len(own := similarities[first:last]):
            # The mean rewards what lasts, and the maximum what is brief. Their average ranks better than either.
            score = float(own.mean() + own.max()) / 2
            yield start, Moment(file.id, file.path, *_around(float(times[first + own.argmax()]), bounds), score)


def _around(time: float, bounds: np.ndarray) -> tuple[float, float]:
    after = int(np.searchsorted(bounds, time, "right"))
    scene_start, scene_end = bounds[after - 1 : after + 1].tolist()
    start = max(scene_start, min(time - MOMENT_SECONDS / 2, scene_end - MOMENT_SECONDS))
    return start, min(scene_end, start + MOMENT_SECONDS)


def _without_overlaps(candidates: list[Moment], most: int) -> list[Moment]:
    kept: list[Moment] = []
    for moment in sorted(candidates, key=lambda moment: -moment.score):
        if len(kept) < most and all(moment.end <= other.start or other.end <= moment.start for other in kept):
            kept.append(moment)
    return kept
