"""Dividing timed words into subtitles, and a subtitle into lines, at the places where a reader would pause."""

import re
from collections.abc import Iterator, Sequence
from unicodedata import east_asian_width

from avcap.hearing.transcript import SENTENCE_END, Word, text_of

MAX_LINE = 42  # characters; a subtitle has one line or two
MAX_SECONDS = 7.0
CLAUSE_END = re.compile(r"[,;:—，、；：]$")
# English words that open a phrase. A break reads well before one of them, and badly after it.
CONJUNCTIONS = frozenset(("and", "but", "or", "so", "because", "while", "when", "if", "that", "which", "who", "as"))
PREPOSITIONS = frozenset(("in", "on", "at", "with", "for", "from", "by", "into", "near", "against"))
BOUND_TO_NEXT = CONJUNCTIONS | PREPOSITIONS | {"a", "an", "the", "of", "to", "my", "your", "his", "their", "our", "i"}


def width(text: str) -> int:
    """A Chinese, Japanese or Korean character takes the room, and the reading time, of two."""
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


def untimed_words(text: str) -> list[Word]:
    return [Word(0, 0, f" {word}") for word in text.split()]


def subtitle_groups(words: Sequence[Word], margin: int = 0) -> list[Sequence[Word]]:
    """Runs of words that each fit one subtitle, with `margin` characters to spare on a line."""
    return _groups([piece for word in words for piece in _short_enough(word, MAX_LINE - margin)], MAX_LINE - margin)


def as_lines(words: Sequence[Word], margin: int = 0) -> str:
    """One of `subtitle_groups` as text, with a line break if it needs one."""
    if width(text_of(words)) <= MAX_LINE - margin:
        return text_of(words)
    place = _best_break(words, _line_breaks(words, MAX_LINE - margin))
    return f"{text_of(words[:place])}\n{text_of(words[place:])}"


def _groups(words: Sequence[Word], line: int) -> list[Sequence[Word]]:
    if len(words) == 1 or (_fits(words, line) and words[-1].end - words[0].start <= MAX_SECONDS):
        return [words]
    place = _best_break(words, range(1, len(words)))
    return _groups(words[:place], line) + _groups(words[place:], line)


def _fits(words: Sequence[Word], line: int) -> bool:
    length = width(text_of(words))
    return length <= line or (length <= 2 * line + 1 and bool(_line_breaks(words, line)))


def _line_breaks(words: Sequence[Word], line: int) -> list[int]:
    return [i for i in range(1, len(words)) if max(width(text_of(words[:i])), width(text_of(words[i:]))) <= line]


def _best_break(words: Sequence[Word], places: Sequence[int]) -> int:
    """A natural break, weighed against halves of equal length."""
    widths = [width(word.text) for word in words]

    def score(place: int) -> float:
        imbalance = abs(2 * sum(widths[:place]) / sum(widths) - 1)
        return naturalness(words[place - 1], words[place]) - 6 * imbalance**2

    return max(places, key=score)


def naturalness(before: Word, after: Word) -> float:
    """How well a break between two words reads: above 0 is good."""
    pause = 2 * min(after.start - before.end, 0.75)
    if SENTENCE_END.search(before.text):
        return 4 + pause
    if CLAUSE_END.search(before.text):
        return 2 + pause
    if before.text.strip().lower() in BOUND_TO_NEXT:
        return -2 + pause
    following = after.text.strip().lower()
    return (1.2 if following in CONJUNCTIONS else 0.8 if following in PREPOSITIONS else 0) + pause


def _short_enough(word: Word, line: int) -> Iterator[Word]:
    """A word that is wider than a line is cut into pieces, which share its time."""
    count = 1 if width(word.text.strip()) <= line else -(-len(word.text) // (line // 2))
    seconds, size = (word.end - word.start) / count, -(-len(word.text) // count)
    for i in range(count):
        yield Word(word.start + i * seconds, word.start + (i + 1) * seconds, word.text[i * size : (i + 1) * size])
