"""BLEU (Papineni et al., 2002), with pycocoevalcap's conventions."""

from collections.abc import Sequence

import numpy as np

from avcap.metrics.base import Metric, Statistics, Utility, UtilityContext
from avcap.metrics.ngrams import ORDERS, NGrams, count_ngrams, overlaps
from avcap.metrics.sentences import References, Sentences
from avcap.metrics.text import Pairing, Tokens

# pycocoevalcap adds the first to every numerator and the second to every denominator.
_TINY, _SMALL = 1e-15, 1e-9


class Bleu(Metric):
    """A caption's statistics are its matched and its total n-grams of each order, and the closest reference length."""

    def __init__(self, order: int) -> None:
        self._order = order

    def prepare(self, references: References) -> Statistics:
        max_counts = _max_counts(references)
        weights = np.ones(len(max_counts.keys))

        def statistics(captions: Sentences, clips: np.ndarray) -> np.ndarray:
            ngrams = captions.ngrams
            matched = overlaps(ngrams, max_counts, clips, Pairing(clips, clips + 1), weights)
            pairing = Pairing.of_clips(references.clip_starts, clips)
            caption, reference = pairing.pairs()
            lengths = references.ngrams.lengths[reference]
            closest_first = np.lexsort((lengths, abs(lengths - ngrams.lengths[caption]), caption))
            return np.column_stack([*matched, *_totals(ngrams.lengths), lengths[closest_first[pairing.starts()]]])

        return statistics

    def from_statistics(self, statistics: np.ndarray) -> np.ndarray:
        columns = statistics.T
        return _bleu(columns[: self._order], columns[ORDERS:-1], columns[-1], smoothing=0)

    def utility(self, context: UtilityContext) -> Utility:
        return lambda hypotheses: bleu_matrix(hypotheses.tokens, context.bleu_smoothing, self._order)


def bleu_matrix(sentences: Sequence[Tokens], smoothing: float, order: int = ORDERS) -> np.ndarray:
    """Sentence BLEU of each sentence (row), with each (column) as its only reference."""
    count = len(sentences)
    ngrams = count_ngrams(sentences)
    pairing = Pairing.of_all(count)
    matched = overlaps(ngrams, ngrams, pairing.first, pairing, np.ones(len(ngrams.keys))).reshape(ORDERS, count, count)
    return _bleu(matched[:order], _totals(ngrams.lengths)[..., None], ngrams.lengths, smoothing)


def _max_counts(references: References) -> NGrams:
    """For each clip, every n-gram's highest count in any one reference. BLEU clips a caption's counts to these."""
    ngrams = references.ngrams
    runs = ngrams.run_starts()
    starts = np.searchsorted(runs, ngrams.starts)
    clips = np.repeat(np.arange(references.clip_count), np.diff(starts))
    return NGrams(ngrams.keys[runs], clips, np.maximum.reduceat(ngrams.counts, runs), starts, ngrams.lengths)


def _totals(lengths: np.ndarray) -> np.ndarray:
    """The number of n-grams in sentences of these lengths, as (orders, sentences)."""
    return np.maximum(lengths - np.arange(ORDERS)[:, None], 0)


def _bleu(matched: np.ndarray, totals: np.ndarray, reference_length: np.ndarray, smoothing: float) -> np.ndarray:
    """The geometric mean of the precisions of the orders in `matched`, times the brevity penalty."""
    numerator, denominator = matched[0] + _TINY, totals[0] + _SMALL
    for order in range(1, len(matched)):
        numerator *= matched[order] + (smoothing + _TINY)
        denominator *= totals[order] + (smoothing + _SMALL)
    log_brevity = np.clip(1 - (reference_length + _SMALL) / (totals[0] + _TINY), None, 0)
    return np.exp(np.log(numerator / denominator) / len(matched) + log_brevity) * (totals[0] > 0)
