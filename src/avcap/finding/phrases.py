"""Finding a query in a transcript by its character n-grams, which tolerate inflections and misheard words."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

NGRAM = 5
LEAST_COVERAGE = 0.3  # unrelated sentences share some n-grams by chance, but rarely this fraction of a query's
FULL_CHARACTERS = 24  # about five words. A shorter query is more often said by chance, so its match counts for less.
LONGEST_PAUSE = 2.0  # seconds, inside a phrase that runs over two sentences
# Latin, Greek and Cyrillic accents, and the optional vowel points of Hebrew and Arabic. People often leave them out.
DIACRITICS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u064b-\u0652]")
APOSTROPHES = "'’"


class Sentence(NamedTuple):
    start: float  # seconds
    end: float
    text: str
    normalised: str


class PhraseMatch(NamedTuple):
    start: float
    end: float
    text: str
    strength: float  # above 0, and at most 1


def normalise(text: str) -> str:
    """Lower-case words, without accents or punctuation, and with one space before and after each.

    Each Chinese, Japanese or Korean character becomes a word, so that an n-gram there spans two or three of them.
    """
    plain = unicodedata.normalize("NFC", DIACRITICS.sub("", unicodedata.normalize("NFKD", text).casefold()))
    return f" {' '.join(''.join(map(_spaced, plain)).split())} "


def _spaced(character: str) -> str:
    if unicodedata.category(character)[0] not in "LMN":
        return "" if character in APOSTROPHES else " "
    return f" {character} " if unicodedata.east_asian_width(character) == "W" else character


class Phrase:
    def __init__(self, query: str) -> None:
        text = normalise(query)
        self._ngrams = {text[at : at + NGRAM] for at in range(max(1, len(text) - NGRAM + 1))}
        self._most = min(1, len(text) / FULL_CHARACTERS) ** 0.5

    def matches(self, sentences: Sequence[Sentence]) -> Iterator[PhraseMatch]:
        """The sentences that hold enough of the query, and the pairs of them that hold more of it than either alone."""
        found = [self._found_in(sentence.normalised) for sentence in sentences]
        for at, (sentence, own) in enumerate(zip(sentences, found, strict=True)):
            if strength := self._strength(own):
                yield PhraseMatch(sentence.start, sentence.end, sentence.text, strength)
            before = sentences[at - 1]
            if at and own and found[at - 1] and sentence.start - before.end <= LONGEST_PAUSE:
                both = self._found_in(before.normalised + sentence.normalised[1:])
                # A few more n-grams come by chance with any second sentence.
                if both >= max(own, found[at - 1]) + NGRAM and (strength := self._strength(both)):
                    yield PhraseMatch(before.start, sentence.end, f"{before.text} {sentence.text}", strength)

    def _found_in(self, text: str) -> int:
        return sum(map(text.__contains__, self._ngrams))

    def _strength(self, found: int) -> float:
        excess = max(0.0, found / len(self._ngrams) - LEAST_COVERAGE) / (1 - LEAST_COVERAGE)
        return excess * self._most
