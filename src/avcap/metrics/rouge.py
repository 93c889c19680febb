"""ROUGE-L (Lin, 2004), as in pycocoevalcap: the F-measure of the best precision and best recall of any reference."""

import numpy as np

from avcap.core.compiled import kernel
from avcap.metrics.base import Metric, Statistics, Utility, UtilityContext
from avcap.metrics.sentences import References, Sentences
from avcap.metrics.text import PackedText, Pairing, pack

_BETA = 1.2


class RougeL(Metric):
    def prepare(self, references: References) -> Statistics:
        packed = pack(references.tokens)

        def statistics(captions: Sentences, clips: np.ndarray) -> np.ndarray:
            pairing = Pairing.of_clips(references.clip_starts, clips)
            of_pairs = _precision_and_recall(pack(captions.tokens), packed, pairing)
            scores = _f_measure(*np.maximum.reduceat(of_pairs, pairing.starts(), axis=1))
            return np.column_stack([scores, np.ones(len(scores))])

        return statistics

    def utility(self, context: UtilityContext) -> Utility:
        def matrix(hypotheses: Sentences) -> np.ndarray:
            packed, count = pack(hypotheses.tokens), len(hypotheses.tokens)
            return _f_measure(*_precision_and_recall(packed, packed, Pairing.of_all(count))).reshape(count, count)

        return matrix


def _precision_and_recall(captions: PackedText, references: PackedText, pairing: Pairing) -> np.ndarray:
    caption, reference = pairing.pairs()
    common = _common_lengths(captions.keys(), captions.starts, references.keys(), references.starts, caption, reference)
    return common / np.stack([np.diff(captions.starts)[caption], np.diff(references.starts)[reference]]).clip(1)


def _f_measure(precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    return (1 + _BETA**2) * precision * recall / np.where(recall > 0, recall + _BETA**2 * precision, 1)


@kernel
def _common_lengths(
    words: np.ndarray,
    starts: np.ndarray,
    reference_words: np.ndarray,
    reference_starts: np.ndarray,
    captions: np.ndarray,
    references: np.ndarray,
) -> np.ndarray:
    """The length of each pair's longest common subsequence."""
    lengths = np.zeros(len(captions), np.int64)
    row = np.zeros(len(words), np.int64)
    for pair in range(len(captions)):
        first, last = starts[captions[pair]], starts[captions[pair] + 1]
        row[first:last] = 0
        for j in range(reference_starts[references[pair]], reference_starts[references[pair] + 1]):
            diagonal = left = 0
            for i in range(first, last):
                left = diagonal + 1 if words[i] == reference_words[j] else max(left, row[i])
                diagonal, row[i] = row[i], left
            lengths[pair] = left
    return lengths
