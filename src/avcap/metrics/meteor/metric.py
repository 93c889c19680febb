"""METEOR's statistics and score."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from avcap.core.compiled import kernel, subroutine
from avcap.metrics.base import Metric, Statistics, Utility, UtilityContext
from avcap.metrics.meteor.links import PARAPHRASE_OF_REFERENCE, Links, find_links
from avcap.metrics.meteor.matches import candidate_matches, gather_matches, unpack
from avcap.metrics.meteor.normalise import normalise
from avcap.metrics.meteor.paraphrases import load_paraphrases
from avcap.metrics.meteor.search import align, make_buffers
from avcap.metrics.meteor.words import MAX_WORDS, Words, look_up_words
from avcap.metrics.sentences import References, Sentences
from avcap.metrics.text import Tokens

_ALPHA, _BETA, _GAMMA = 0.85, 0.2, 0.6
_WORD_WEIGHTS = np.array([0.75, 0.25])  # content and function words
_KIND_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])  # exact, stem, synonym and paraphrase matches
_STATISTICS = 6


class Meteor(Metric):
    """A caption's statistics are those against its best reference. `meteor_score` names the six columns."""

    def prepare(self, references: References) -> Statistics:
        return partial(_best_statistics, references.by_clip([normalise(tokens) for tokens in references.tokens]))

    def from_statistics(self, statistics: np.ndarray) -> np.ndarray:
        return meteor_score(statistics)

    def utility(self, context: UtilityContext) -> Utility:
        load_paraphrases()  # once, before MBR's threads start
        return lambda hypotheses: meteor_matrix(hypotheses.tokens)


def _best_statistics(references: Sequence[Sequence[Tokens]], captions: Sentences, clips: np.ndarray) -> np.ndarray:
    rows_of_clip: dict[int, list[int]] = {}
    for row, clip in enumerate(clips.tolist()):
        rows_of_clip.setdefault(clip, []).append(row)
    sentences: list[Tokens] = []  # clip by clip: its captions, then its references
    for clip, rows in rows_of_clip.items():
        sentences += [*(normalise(captions.tokens[row]) for row in rows), *references[clip]]
    text, paraphrases = look_up_words(sentences), load_paraphrases()

    best = np.empty((len(clips), _STATISTICS))
    first = 0
    for clip, rows in rows_of_clip.items():
        middle = first + len(rows)
        last = middle + len(references[clip])
        pairs = _align_all(text, find_links(text, paraphrases, first, middle, last), first, middle, middle, last)
        best[rows] = pairs[np.arange(len(rows)), meteor_score(pairs).argmax(axis=1)]
        first = last
    return best


def meteor_matrix(sentences: Sequence[Tokens]) -> np.ndarray:
    """METEOR of each sentence (row), with each (column) as its only reference."""
    text, count = look_up_words([normalise(tokens) for tokens in sentences]), len(sentences)
    return meteor_score(_align_all(text, find_links(text, load_paraphrases(), 0, count, count), 0, count, 0, count))


def meteor_score(statistics: np.ndarray) -> np.ndarray:
    """The score of each row of statistics.

    Here and in `_weigh`, operations are in the jar's order, since rounding decides which of two tied references wins.
    """
    matched, reference_matched, weight, reference_weight, words, chunks = np.moveaxis(statistics, -1, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        precision, recall = matched / weight, reference_matched / reference_weight
        mean = 1 / ((1 - _ALPHA) / precision + _ALPHA / recall)
        return np.where(words > 0, mean * (1 - _GAMMA * (chunks / (words / 2)) ** _BETA), 0)


@kernel
def _align_all(text: Words, links: Links, first: int, captions_end: int, references: int, last: int) -> np.ndarray:
    """Statistics of the sentences from `first` up to `captions_end` against those from `references` up to `last`."""
    statistics = np.empty((captions_end - first, last - references, _STATISTICS))
    buffers, starts = make_buffers(), np.empty(MAX_WORDS + 1, np.int64)
    counts = np.empty((2, 2, len(_KIND_WEIGHTS)), np.int64)
    origin = text.starts[first]
    for row in range(captions_end - first):
        i, i_end = text.starts[first + row], text.starts[first + row + 1]
        candidates, candidate_starts = candidate_matches(links, i - origin, i_end - origin)
        matches = np.empty(len(candidates) * MAX_WORDS, np.int64)  # the most that a reference can have
        weight = _total_weight(text.is_function, i, i_end)
        for column in range(last - references):
            j, j_end = text.starts[references + column], text.starts[references + column + 1]
            all_words = i_end - i + j_end - j
            if _same_words(text.words, i, i_end, j, j_end):  # the jar aligns these word for word
                matched, reference_matched, words, chunks = weight, weight, all_words, 1
            else:
                gather_matches(links.phrases, candidates, candidate_starts, j - origin, j_end - origin, matches, starts)
                chunks = align(matches, starts, i_end - i, j_end - j, buffers)
                words = _count_matched(buffers.chosen, text.is_function, i, j, j_end, counts)
                matched, reference_matched = _weigh(counts, 0), _weigh(counts, 1)
            if chunks == 1 and words == all_words:  # a complete match in one chunk has no fragmentation penalty
                chunks = 0
            values = (matched, reference_matched, weight, _total_weight(text.is_function, j, j_end))
            for place, value in enumerate((*values, float(words), float(chunks))):
                statistics[row, column, place] = value
    return statistics


@subroutine
def _same_words(words: np.ndarray, i: int, i_end: int, j: int, j_end: int) -> bool:
    while i < i_end and j < j_end and words[i] == words[j]:
        i, j = i + 1, j + 1
    return i == i_end and j == j_end


@subroutine
def _total_weight(is_function: np.ndarray, first: int, last: int) -> float:
    weight = 0.0
    for token in range(first, last):
        weight += _WORD_WEIGHTS[is_function[token]]
    return weight


@subroutine
def _count_matched(chosen: np.ndarray, is_function: np.ndarray, i: int, j: int, j_end: int, counts: np.ndarray) -> int:
    """Fill counts[caption or reference, content or function word, kind of match]. Returns their sum."""
    counts.fill(0)
    words = 0
    for word in range(j_end - j):
        if chosen[word] >= 0:
            kind, position, length, span = unpack(chosen[word])
            kind = min(kind, PARAPHRASE_OF_REFERENCE)  # both directions count as one kind
            for token in range(i + position, i + position + length):
                counts[0, is_function[token], kind] += 1
            for token in range(j + word, j + word + span):
                counts[1, is_function[token], kind] += 1
            words += length + span
    return words


@subroutine
def _weigh(counts: np.ndarray, side: int) -> float:
    weight = 0.0
    for word_class in range(len(_WORD_WEIGHTS)):
        for kind in range(len(_KIND_WEIGHTS)):
            weight += counts[side, word_class, kind] * _KIND_WEIGHTS[kind] * _WORD_WEIGHTS[word_class]
    return weight
