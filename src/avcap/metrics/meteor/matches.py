"""The matches that are possible between a caption and a reference.

A match is packed into one integer, so that sorting a reference word's matches gives the order in which the jar tries
them.
"""

import numpy as np

from avcap.core.compiled import subroutine
from avcap.metrics.meteor.links import PARAPHRASE_OF_CAPTION, Links
from avcap.metrics.meteor.paraphrases import LONGEST_PHRASE

# Bit offsets of a match's fields, from the highest down: kind; reference length and rank in the paraphrase table, where
# the jar's order depends on them; position in the caption; length in the caption. The reference length is lowest.
_KIND, _ORDERED_LENGTH, _PLACE, _POSITION, _LENGTH = 48, 44, 16, 6, 3


@subroutine
def unpack(match: int) -> tuple[int, int, int, int]:
    """The kind, the position in the caption, and the lengths in the caption and in the reference."""
    return match >> _KIND, (match >> _POSITION) & 1023, (match >> _LENGTH) & 7, match & 7


@subroutine
def candidate_matches(links: Links, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
    """All matches of the caption whose tokens are `first` up to `last`, indexed by the phrase that they would match.

    Those for a reference's phrase p are candidates[starts[p]:starts[p + 1]]. Their reference length is not yet set.
    """
    found = []
    starts = np.zeros(len(links.heads) + 1, np.int64)
    for position in range(last - first):
        for length in range(1, min(LONGEST_PHRASE, last - first - position) + 1):
            row = links.heads[links.phrases[first + position, length - 1]]
            while row >= 0:
                phrase, kind, place = links.rows[row, 1], links.rows[row, 2], links.rows[row, 3]
                found.append((phrase, kind << _KIND | place << _PLACE | position << _POSITION | length << _LENGTH))
                starts[phrase] += 1
                row = links.rows[row, 0]
    for phrase in range(1, len(starts)):
        starts[phrase] += starts[phrase - 1]
    candidates = np.empty(len(found), np.int64)
    for phrase, match in found[::-1]:
        starts[phrase] -= 1
        candidates[starts[phrase]] = match
    return candidates, starts


@subroutine
def gather_matches(
    phrases: np.ndarray,
    candidates: np.ndarray,
    candidate_starts: np.ndarray,
    first: int,
    last: int,
    matches: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Put the sorted matches that begin at word j of a reference into matches[starts[j]:starts[j + 1]]."""
    count = starts[0] = 0
    for word in range(last - first):
        for length in range(1, min(LONGEST_PHRASE, last - first - word) + 1):
            phrase = phrases[first + word, length - 1]
            for candidate in range(candidate_starts[phrase], candidate_starts[phrase + 1]):
                match = candidates[candidate] | length
                if match >> _KIND != PARAPHRASE_OF_CAPTION:
                    match |= length << _ORDERED_LENGTH
                place = count
                while place > starts[word] and matches[place - 1] > match:
                    matches[place] = matches[place - 1]
                    place -= 1
                matches[place] = match
                count += 1
        starts[word + 1] = count
