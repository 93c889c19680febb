"""Counting n-grams and their overlaps, for BLEU and CIDEr."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from avcap.core.compiled import kernel
from avcap.metrics.hashing import extend_key, find_key
from avcap.metrics.text import Pairing, Tokens, pack

ORDERS = 4


class NGrams(NamedTuple):
    """Sparse n-gram counts, with one entry for each distinct n-gram of each sentence.

    Sentences come in groups, such as one clip's references. A group's entries are sorted by key, then by sentence.
    """

    keys: np.ndarray  # 64-bit hashes; the lowest two bits hold n - 1
    sentences: np.ndarray  # the index of each entry's sentence
    counts: np.ndarray
    starts: np.ndarray  # where each group's entries start
    lengths: np.ndarray  # words in each sentence

    def run_starts(self) -> np.ndarray:
        """The index of the first entry in each run of entries that have the same group and n-gram."""
        is_first = np.ones(len(self.keys) + 1, bool)
        is_first[1:-1] = self.keys[1:] != self.keys[:-1]
        is_first[self.starts] = True
        return np.flatnonzero(is_first[:-1])


def count_ngrams(sentences: Sequence[Tokens], group_starts: np.ndarray | None = None) -> NGrams:
    """The n-grams of `sentences`, which form one group unless `group_starts` divides them."""
    if "\xa0" in "".join(map("".join, sentences)):  # pycocoevalcap's BLEU and CIDEr split tokens such as "1 1/2"
        sentences = [" ".join(tokens).split() for tokens in sentences]
    if group_starts is None:
        group_starts = np.array([0, len(sentences)])
    text = pack(sentences)
    keys, sentence_of, starts = _list_ngrams(text.keys(), text.starts, group_starts)
    order = np.empty(len(keys), np.int64)
    for start, end in zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True):
        order[start:end] = start + keys[start:end].argsort(kind="stable")
    keys, sentence_of, counts, starts = _merge_repeats(keys[order], sentence_of[order], starts)
    return NGrams(keys, sentence_of, counts, starts, np.diff(text.starts))


def overlaps(
    captions: NGrams, references: NGrams, groups: np.ndarray, pairing: Pairing, weights: np.ndarray
) -> np.ndarray:
    """The sum over shared n-grams of min(caption count, reference count) * weight, as (orders, pairs).

    `groups` gives each caption's group of references, and `weights` has a value for each entry of `references`.
    """
    sums = np.zeros((ORDERS, (pairing.last - pairing.first).sum()))
    _add_overlaps(captions, references, groups, pairing.starts() - pairing.first, weights, sums)
    return sums


@kernel
def _list_ngrams(words: np.ndarray, starts: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, ...]:
    keys = np.empty(ORDERS * len(words), np.int64)
    sentence_of = np.empty(len(keys), np.int64)
    group_starts = np.zeros(len(groups), np.int64)
    size = 0
    for group in range(len(groups) - 1):
        for sentence in range(groups[group], groups[group + 1]):
            end = starts[sentence + 1]
            for first in range(starts[sentence], end):
                key = 0
                for order in range(min(ORDERS, end - first)):
                    key = extend_key(key, words[first + order])
                    keys[size], sentence_of[size] = key & ~3 | order, sentence
                    size += 1
        group_starts[group + 1] = size
    return keys[:size], sentence_of[:size], group_starts


@kernel
def _merge_repeats(keys: np.ndarray, sentence_of: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, ...]:
    counts = np.zeros(len(keys), np.int64)
    merged_starts = np.zeros(len(starts), np.int64)
    size = 0
    for group in range(len(starts) - 1):
        for entry in range(starts[group], starts[group + 1]):
            if size == 0 or keys[entry] != keys[size - 1] or sentence_of[entry] != sentence_of[size - 1]:
                keys[size], sentence_of[size] = keys[entry], sentence_of[entry]
                size += 1
            counts[size - 1] += 1
        merged_starts[group + 1] = size
    return keys[:size], sentence_of[:size], counts[:size], merged_starts


@kernel
def _add_overlaps(
    captions: NGrams, references: NGrams, groups: np.ndarray, shifts: np.ndarray, weights: np.ndarray, sums: np.ndarray
) -> None:
    keys, sentences, counts = references.keys, references.sentences, references.counts
    for entry in range(len(captions.keys)):
        key, caption, count = captions.keys[entry], captions.sentences[entry], captions.counts[entry]
        order, shift, end = key & 3, shifts[caption], references.starts[groups[caption] + 1]
        other = find_key(keys, key, references.starts[groups[caption]], end)
        while other < end and keys[other] == key:
            sums[order, shift + sentences[other]] += min(count, counts[other]) * weights[other]
            other += 1
