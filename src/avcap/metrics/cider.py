"""CIDEr-D (Vedantam et al., 2015), which pycocoevalcap calls CIDEr."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from avcap.metrics.base import Metric, Statistics, Utility, UtilityContext
from avcap.metrics.ngrams import ORDERS, NGrams, count_ngrams, overlaps
from avcap.metrics.sentences import References, Sentences
from avcap.metrics.text import Pairing, Tokens

_SIGMA_WORDS = 6.0  # the width of the Gaussian penalty on a difference in length
_CLIPS_AT_ONCE = 100


class Idf(NamedTuple):
    """Document frequencies of n-grams, where a document is all the captions of one clip."""

    keys: np.ndarray  # the n-grams' hashes, sorted
    frequencies: np.ndarray
    clips: int

    @classmethod
    def of_references(cls, references: References) -> "Idf":
        ngrams = references.ngrams
        keys, frequencies = np.unique(ngrams.keys[ngrams.run_starts()], return_counts=True)
        return cls(keys, frequencies, references.clip_count)

    @classmethod
    def of_clips(cls, clips: Iterable[Sequence[str]]) -> "Idf":
        """Count a stream of clips' captions in batches, so that they are never all in memory."""
        remaining = iter(clips)
        parts = [cls(np.empty(0, np.int64), np.empty(0, np.int64), 0)]
        while batch := list(islice(remaining, _CLIPS_AT_ONCE)):
            parts.append(cls.of_references(References(batch)))
            # Merging after every batch would take quadratic time, so wait until the new parts are as large as the old.
            if sum(len(part.keys) for part in parts[1:]) >= len(parts[0].keys):
                parts = [cls._merge(parts)]
        return cls._merge(parts)

    @classmethod
    def _merge(cls, parts: Sequence["Idf"]) -> "Idf":
        keys, indices = np.unique(np.concatenate([part.keys for part in parts]), return_inverse=True)
        frequencies = np.bincount(indices, np.concatenate([part.frequencies for part in parts])).astype(np.int64)
        return cls(keys, frequencies, sum(part.clips for part in parts))

    def weights(self, keys: np.ndarray) -> np.ndarray:
        """The IDF of each n-gram. An unseen n-gram gets a document frequency of 1."""
        frequencies = np.ones(len(keys))
        if len(self.keys):
            indices = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
            frequencies = np.where(self.keys[indices] == keys, self.frequencies[indices], 1)
        return np.log(self.clips / frequencies)


class _Vectors:
    """The TF-IDF vectors of sentences: one for each sentence and n-gram order."""

    def __init__(self, ngrams: NGrams, idf: Idf) -> None:
        self.ngrams = ngrams
        self.bigrams = np.maximum(ngrams.lengths - 1, 0)  # pycocoevalcap measures length in bigrams
        squared_idf = idf.weights(ngrams.keys) ** 2
        vectors = (ngrams.keys & 3) * len(ngrams.lengths) + ngrams.sentences  # the vector that each entry is in
        norms = np.sqrt(np.bincount(vectors, ngrams.counts**2 * squared_idf, ORDERS * len(ngrams.lengths)))
        inverse_norms = 1 / np.where(norms > 0, norms, 1)
        self.inverse_norms = inverse_norms.reshape(ORDERS, -1)
        self.reference_weights = ngrams.counts * squared_idf * inverse_norms[vectors]


class Cider(Metric):
    def prepare(self, references: References) -> Statistics:
        idf = Idf.of_references(references)
        reference_vectors = _Vectors(references.ngrams, idf)

        def statistics(captions: Sentences, clips: np.ndarray) -> np.ndarray:
            pairing = Pairing.of_clips(references.clip_starts, clips)
            scores = _similarities(_Vectors(captions.ngrams, idf), reference_vectors, clips, pairing, *pairing.pairs())
            means = np.add.reduceat(scores, pairing.starts()) / (pairing.last - pairing.first)
            return np.column_stack([means, np.ones(len(means))])

        return statistics

    def utility(self, context: UtilityContext) -> Utility:
        idf = context.idf()
        return lambda hypotheses: cider_matrix(hypotheses.tokens, idf)


def cider_matrix(sentences: Sequence[Tokens], idf: Idf) -> np.ndarray:
    """CIDEr-D of each sentence (row), with each (column) as its only reference."""
    vectors = _Vectors(count_ngrams(sentences), idf)
    pairing = Pairing.of_all(len(sentences))
    everyone = np.arange(len(sentences))
    return _similarities(vectors, vectors, pairing.first, pairing, everyone[:, None], everyone)


def _similarities(
    captions: _Vectors,
    references: _Vectors,
    groups: np.ndarray,
    pairing: Pairing,
    caption: np.ndarray,
    reference: np.ndarray,
) -> np.ndarray:
    """CIDEr-D of each pair. `caption` and `reference` hold its two indices, and broadcast to the result's shape."""
    gap = captions.bigrams[caption] - references.bigrams[reference]
    products = overlaps(captions.ngrams, references.ngrams, groups, pairing, references.reference_weights)
    cosines = products.reshape(ORDERS, *gap.shape)
    cosines *= captions.inverse_norms[:, caption]
    return 10 * cosines.mean(axis=0) * np.exp(gap**2 / (-2 * _SIGMA_WORDS**2))
