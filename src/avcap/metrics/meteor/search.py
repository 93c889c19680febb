"""METEOR's alignment: a beam search over the possible matches, from left to right along the reference.

A path is a partial alignment. The jar's search is not exhaustive and its ranking has quirks, which are reproduced here
because published scores include them.
"""

from typing import NamedTuple

import numpy as np

from avcap.core.compiled import subroutine
from avcap.metrics.meteor.links import EXACT
from avcap.metrics.meteor.matches import unpack
from avcap.metrics.meteor.words import MAX_WORDS

BEAM = 40

# A path's rank is packed into one integer, and lower is better. Its fields, from the highest bits down: words covered
# (negated), chunks, distance between matched words, then its parent and last choice, to break ties by creation order.
_COVERAGE, _CHUNKS, _DISTANCE, _PARENT = 52, 42, 21, 15
_MAX_DISTANCE = (1 << (_CHUNKS - _DISTANCE)) - 1
_NO_MATCH = (1 << _PARENT) - 1

# The columns of a path. `_END` is where its open chunk ends in the caption, or -1. `_FREE` is the first reference
# word that it has not covered. `_USED` and those after it hold a bit for each caption word.
_RANK, _END, _FREE, _USED = range(4)


class Buffers(NamedTuple):
    """Working memory, reused for every pair of sentences."""

    claims: np.ndarray  # [caption or reference, word]: how many matches cover it
    paths: np.ndarray  # [word % 2, path, column]
    ranks: np.ndarray  # [word, path]: the beam after that reference word
    chosen: np.ndarray  # the result: for each reference word, the match that begins there, or -1


@subroutine
def make_buffers() -> Buffers:
    return Buffers(
        np.empty((2, MAX_WORDS), np.int64),
        np.empty((2, BEAM, _USED + MAX_WORDS // 64 + 2), np.int64),
        np.empty((MAX_WORDS, BEAM + 1), np.int64),
        np.empty(MAX_WORDS, np.int64),
    )


@subroutine
def align(matches: np.ndarray, starts: np.ndarray, caption_words: int, reference_words: int, buffers: Buffers) -> int:
    """Fill `buffers.chosen` from what `gather_matches` found. Returns the number of chunks."""
    claims, paths, ranks, chosen = buffers
    _count_claims(matches, starts, caption_words, reference_words, claims)
    columns = _USED + (caption_words >> 6) + 1
    for column in range(columns):
        paths[0, 0, column] = -1 if column == _END else 0
    alive = 1
    for word in range(reference_words):
        first, last = starts[word], starts[word + 1]
        forced = last - first == 1 and _is_uncontested(matches[first], word, claims)
        alive = _rank_children(matches, first, last, forced, word, alive, paths, ranks)
        _make_children(matches, first, word, alive, columns, paths, ranks)

    best, best_rank = 0, 1 << 62
    for path in range(alive):
        rank = paths[reference_words & 1, path, _RANK] + ((paths[reference_words & 1, path, _END] >= 0) << _CHUNKS)
        if rank < best_rank:
            best, best_rank = path, rank
    for word in range(reference_words - 1, -1, -1):
        best, choice = _origin(ranks[word, best])
        chosen[word] = -1 if choice == _NO_MATCH else matches[starts[word] + choice]
    return best_rank >> _CHUNKS & 1023


@subroutine
def _count_claims(
    matches: np.ndarray, starts: np.ndarray, caption_words: int, reference_words: int, claims: np.ndarray
) -> None:
    for word in range(max(caption_words, reference_words)):
        claims[0, word] = claims[1, word] = 0
    for word in range(reference_words):
        for choice in range(starts[word], starts[word + 1]):
            _, position, length, span = unpack(matches[choice])
            for i in range(length):
                claims[0, position + i] += 1
            for j in range(span):
                claims[1, word + j] += 1


@subroutine
def _is_uncontested(match: int, word: int, claims: np.ndarray) -> bool:
    """Whether no other match covers any of its words. The jar forces such a match on every path."""
    _, position, length, span = unpack(match)
    total = 0
    for i in range(length):
        total += claims[0, position + i]
    for j in range(span):
        total += claims[1, word + j]
    return total == length + span


@subroutine
def _rank_children(
    matches: np.ndarray,
    first: int,
    last: int,
    forced: bool,
    word: int,
    alive: int,
    paths: np.ndarray,
    ranks: np.ndarray,
) -> int:
    """Rank every extension of every path over `word`. The best go into ranks[word]. Returns their number."""
    count, now = 0, word & 1
    for parent in range(alive):
        rank, end = paths[now, parent, _RANK] | parent << _PARENT, paths[now, parent, _END]
        covered = paths[now, parent, _FREE] > word
        for choice in range(0 if covered else last - first):
            kind, position, length, span = unpack(matches[first + choice])
            block, low, high = _bits(position, length)
            if paths[now, parent, block] & low or paths[now, parent, block + 1] & high:
                continue
            coverage = 2 if kind == EXACT else length // 2 + span // 2  # inexact words count half, rounded down
            child = rank - (coverage << _COVERAGE) + ((end >= 0 and end != position) << _CHUNKS) + choice
            # A quirk of the jar: an unforced match's distance is charged to the extensions tried after it.
            distance = min(abs(word - position), _MAX_DISTANCE - (rank >> _DISTANCE & _MAX_DISTANCE)) << _DISTANCE
            count = _insert(ranks, word, count, child + forced * distance)
            rank += distance
        if not forced:
            count = _insert(ranks, word, count, rank + ((end >= 0 and not covered) << _CHUNKS) + _NO_MATCH)
    return count


@subroutine
def _make_children(
    matches: np.ndarray, first: int, word: int, alive: int, columns: int, paths: np.ndarray, ranks: np.ndarray
) -> None:
    """Build the paths whose ranks stayed in the beam. Ranking first avoids copying those that are pruned."""
    now, then = word & 1, 1 - (word & 1)
    for child in range(alive):
        parent, choice = _origin(ranks[word, child])
        for column in range(columns):
            paths[then, child, column] = paths[now, parent, column]
        paths[then, child, _RANK] = ranks[word, child] >> _DISTANCE << _DISTANCE
        if choice != _NO_MATCH:
            _, position, length, span = unpack(matches[first + choice])
            block, low, high = _bits(position, length)
            paths[then, child, block] |= low
            paths[then, child, block + 1] |= high
            paths[then, child, _END], paths[then, child, _FREE] = position + length, word + span
        elif paths[then, child, _FREE] <= word:
            paths[then, child, _END] = -1


@subroutine
def _origin(rank: int) -> tuple[int, int]:
    """A path's parent and last choice."""
    return rank >> _PARENT & 63, rank & _NO_MATCH


@subroutine
def _bits(position: int, length: int) -> tuple[int, int, int]:
    """For a span of caption words: the `_USED` column where it starts, and its bit masks in that and the next."""
    run, shift = (1 << length) - 1, position & 63
    return _USED + (position >> 6), run << shift, run >> 1 >> (63 - shift)


@subroutine
def _insert(ranks: np.ndarray, word: int, count: int, rank: int) -> int:
    """Add `rank` to the `count` sorted ones of ranks[word]. Returns how many of them stay in the beam."""
    place = count
    while place > 0 and ranks[word, place - 1] > rank:
        ranks[word, place] = ranks[word, place - 1]
        place -= 1
    ranks[word, place] = rank
    return min(count + 1, BEAM)
