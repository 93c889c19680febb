"""ROUGE-L (Lin, 2004), from the best precision and the best recall over the references, as in pycocoevalcap."""

from collections.abc import Sequence

import numpy as np

from avcap.core.compiled import kernel
from avcap.metrics.references import References
from avcap.metrics.text import Pairing, Tokens, pack

_BETA = 1.2


class Rouge:
    """Statistics: a caption's score, and 1."""

    def __init__(self, references: References) -> None:
        self._clip_starts = references.clip_starts
        text = pack(references.sentences)
        self._words, self._starts = text.keys(), text.starts

    def statistics(self, captions: Sequence[Tokens], clips: np.ndarray) -> np.ndarray:
        text = pack(captions)
        pairing = Pairing.of_clips(self._clip_starts, clips)
        caption, reference = pairing.pairs()
        common = _common_lengths(text.keys(), text.starts, self._words, self._starts, caption, reference)
        precision = np.maximum.reduceat(common / np.diff(text.starts)[caption].clip(1), pairing.starts())
        recall = np.maximum.reduceat(common / np.diff(self._starts)[reference].clip(1), pairing.starts())
        scores = (1 + _BETA**2) * precision * recall / np.where(recall > 0, recall + _BETA**2 * precision, 1)
        return np.column_stack([scores, np.ones(len(scores))])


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
