"""Scoring captions against references that are prepared once."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from avcap.core.errors import UserError, did_you_mean, some
from avcap.metrics.bleu import Bleu, bleu_score
from avcap.metrics.cider import Cider
from avcap.metrics.meteor import Meteor, meteor_score
from avcap.metrics.references import References
from avcap.metrics.rouge import Rouge
from avcap.metrics.text import Tokens
from avcap.metrics.tokenizer import tokenize

DEFAULT_METRICS = ("bleu4", "meteor", "rouge_l", "cider")


class Counter(Protocol):
    def statistics(self, captions: Sequence[Tokens], clips: np.ndarray) -> np.ndarray:
        """A row for each caption, against the references of the clip at that index. Rows add up over clips."""


class Metric(NamedTuple):
    counter: Callable[[References], Counter]
    score: Callable[[np.ndarray], np.ndarray]  # of a row of statistics, or of each of several


def _mean(statistics: np.ndarray) -> np.ndarray:
    return statistics[..., 0] / statistics[..., 1]


METRICS = {
    **{f"bleu{order}": Metric(Bleu, partial(bleu_score, order=order)) for order in (1, 2, 3, 4)},
    "meteor": Metric(Meteor, meteor_score),
    "rouge_l": Metric(Rouge, _mean),
    "cider": Metric(Cider, _mean),
}


class Scorer:
    """Takes raw text. CIDEr's IDF comes from all of `references`, so with one clip CIDEr is always 0."""

    def __init__(self, references: Mapping[str, Sequence[str]], metrics: Sequence[str] = DEFAULT_METRICS) -> None:
        check_request(references, metrics)
        self._places = {clip: place for place, clip in enumerate(references)}
        prepared = References([tokenize(caption) for caption in captions] for captions in references.values())
        self._metrics = {name: METRICS[name] for name in metrics}
        self._counters = {kind: kind(prepared) for kind in {metric.counter for metric in self._metrics.values()}}

    def corpus(self, captions: Mapping[str, str]) -> dict[str, float]:
        """Each metric over all clips. There must be a caption for each, and no other."""
        check_ids(captions, self._places)
        return corpus_scores(self.statistics(list(captions), list(captions.values())))

    def sentences(self, clips: Sequence[str], captions: Sequence[str]) -> dict[str, np.ndarray]:
        """Each metric for each caption alone, as a reward needs. Clips may be repeated or left out."""
        return {name: METRICS[name].score(rows) for name, rows in self.statistics(clips, captions).items()}

    def statistics(self, clips: Sequence[str], captions: Sequence[str]) -> dict[str, np.ndarray]:
        """For each metric, a row for each caption. A corpus's score is a function of the rows' sum."""
        places = np.array([self._places[clip] for clip, _ in zip(clips, captions, strict=True)], np.int64)
        tokens = [tokenize(caption) for caption in captions]
        rows = {kind: counter.statistics(tokens, places) for kind, counter in self._counters.items()}
        return {name: rows[metric.counter] for name, metric in self._metrics.items()}


def corpus_scores(statistics: Mapping[str, np.ndarray]) -> dict[str, float]:
    return {name: float(METRICS[name].score(rows.sum(axis=0))) for name, rows in statistics.items()}


def check_request(references: Mapping[str, Sequence[str]], metrics: Sequence[str]) -> None:
    for name in metrics:
        if name not in METRICS:
            raise UserError(f"{name!r} is not a metric: choose from {', '.join(METRICS)}.{did_you_mean(name, METRICS)}")
    if not references:
        raise UserError("There are no reference captions to score against.")
    if bare := [clip for clip, captions in references.items() if not captions]:
        raise UserError(f"These clips have no reference caption: {some(bare)}.")


def check_ids(found: Collection[str], expected: Collection[str], source: object = "The system") -> None:
    """Refuse captions for other clips than the references': the scores would not compare with anyone's."""
    problems = []
    if missing := [clip for clip in expected if clip not in found]:
        problems.append(f"no caption for {len(missing)} of the references' {len(expected)} clips ({some(missing)})")
    if extra := [clip for clip in found if clip not in expected]:
        problems.append(f"captions for ids that the references lack ({some(extra)})")
    if problems:
        raise UserError(f"{source} has {', and '.join(problems)}.")
