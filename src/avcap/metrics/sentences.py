"""Captions as the metrics receive them: the text as given, and its tokens, which are computed once for all metrics."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

from avcap.metrics.ngrams import NGrams, count_ngrams
from avcap.metrics.text import Tokens, offsets
from avcap.metrics.tokenizer import tokenize

T = TypeVar("T")


class Sentences:
    def __init__(self, texts: Sequence[str], tokens: Sequence[Tokens] | None = None) -> None:
        self.texts = texts
        self.tokens = [tokenize(text) for text in texts] if tokens is None else tokens

    @cached_property
    def ngrams(self) -> NGrams:
        return count_ngrams(self.tokens)


class References(Sentences):
    """The reference captions of several clips. Those of clip i are at clip_starts[i]:clip_starts[i + 1]."""

    def __init__(self, clips: Iterable[Sequence[str]]) -> None:
        clips = list(clips)
        super().__init__([text for clip in clips for text in clip])
        self.clip_count, self.clip_starts = len(clips), offsets(map(len, clips))

    @cached_property
    def ngrams(self) -> NGrams:
        return count_ngrams(self.tokens, self.clip_starts)

    def by_clip(self, values: Sequence[T]) -> list[Sequence[T]]:
        """Group `values`, which has one item for each reference, by clip."""
        return [values[start:end] for start, end in pairwise(self.clip_starts)]
