"""Tokenised sentences as flat arrays, which is the form that compiled code can read."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from avcap.metrics.hashing import word_keys

Tokens = Sequence[str]


class PackedText(NamedTuple):
    vocabulary: list[str]
    words: np.ndarray  # each token's index in the vocabulary
    starts: np.ndarray  # sentence i is words[starts[i]:starts[i + 1]]

    def keys(self) -> np.ndarray:
        """Each token's hash."""
        return word_keys(self.vocabulary)[self.words]


def pack(sentences: Sequence[Tokens]) -> PackedText:
    tokens = list(chain.from_iterable(sentences))
    indices = {word: index for index, word in enumerate(dict.fromkeys(tokens))}
    words = np.fromiter(map(indices.__getitem__, tokens), np.int64, len(tokens))
    return PackedText(list(indices), words, offsets(map(len, sentences)))


def offsets(sizes: Iterable[int]) -> np.ndarray:
    """The start of each piece when pieces of these sizes are concatenated, followed by the total size."""
    return np.cumsum([0, *sizes], dtype=np.int64)


class Pairing(NamedTuple):
    """Caption i is compared with the references in range(first[i], last[i]). Pairs are ordered by caption."""

    first: np.ndarray
    last: np.ndarray

    @classmethod
    def of_clips(cls, clip_starts: np.ndarray, clips: np.ndarray) -> "Pairing":
        return cls(clip_starts[clips], clip_starts[clips + 1])

    @classmethod
    def of_all(cls, count: int) -> "Pairing":
        return cls(np.zeros(count, np.int64), np.full(count, count, np.int64))

    def starts(self) -> np.ndarray:
        """The index of each caption's first pair."""
        sizes = self.last - self.first
        return np.cumsum(sizes) - sizes

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The caption's index and the reference's index for each pair."""
        captions = np.repeat(np.arange(len(self.first)), self.last - self.first)
        return captions, np.arange(len(captions)) + (self.first - self.starts())[captions]
