"""Words with their times, and the sentences that they make."""

import re
from collections.abc import Iterable
from typing import NamedTuple

UNSPACED = re.compile("[\u0e01-\u0e30\u0e40-\u0e44\u3041-\u30fa\u3400-\u9fff]")  # Thai, kana and Chinese characters
SENTENCE_END = re.compile(r"(?<!\bMr)(?<!\bMs)(?<!\bMrs)(?<!\bDr)(?<!\bSt)[.?!。？！؟।][\"'”’»)]*$")
PAUSE_SECONDS = 1.0
MAX_SEGMENT_SECONDS = 15.0


class Word(NamedTuple):
    start: float  # seconds
    end: float
    text: str  # with the space before it, if the language writes one


class Segment(NamedTuple):
    """A sentence, or as much of one as is spoken without a long pause."""

    words: tuple[Word, ...]

    @property
    def start(self) -> float:
        return self.words[0].start

    @property
    def end(self) -> float:
        return self.words[-1].end

    @property
    def text(self) -> str:
        return text_of(self.words)


def text_of(words: Iterable[Word]) -> str:
    return "".join(word.text for word in words).strip()


def segments_of(words: Iterable[Word], max_seconds: float = MAX_SEGMENT_SECONDS) -> list[Segment]:
    groups: list[list[Word]] = []
    for word in words:
        if not groups or word.end - groups[-1][0].start > max_seconds or _is_boundary(groups[-1][-1], word):
            groups.append([])
        groups[-1].append(word)
    return [Segment(tuple(group)) for group in groups]


def _is_boundary(before: Word, after: Word) -> bool:
    return after.start - before.end > PAUSE_SECONDS or bool(SENTENCE_END.search(before.text))
