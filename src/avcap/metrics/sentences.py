"""Captions as the metrics receive them: the text, with accents composed, and its tokens, computed once for all."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar
from unicodedata import normalize

from avcap.metrics.ngrams import NGrams, count_ngrams
from avcap.metrics.scripts import join_tokens
from avcap.metrics.text import Tokens, offsets
from avcap.metrics.tokenizer import tokenize

T = TypeVar("T")


class Sentences(Sequence[Tokens]):
    """As a sequence, it holds each caption's tokens."""

    def __init__(self, texts: Sequence[str], tokens: Sequence[Tokens] | None = None, clip_id: str = "") -> None:
        """`clip_id` is given where all are captions of one clip, as in MBR."""
        self.texts = [normalize("NFC", text) for text in texts]
        self.tokens = [tokenize(text) for text in texts] if tokens is None else tokens
        self.clip_id = clip_id

    @staticmethod
    def of_tokens(tokens: Sequence[Tokens]) -> "Sentences":
        return tokens if isinstance(tokens, Sentences) else Sentences([*map(join_tokens, tokens)], tokens)

    def __getitem__(self, index: Any) -> Any:
        return self.tokens[index]

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def ngrams(self) -> NGrams:
        return count_ngrams(self.tokens)


class References(Sentences):
    """The reference captions of several clips. Those of clip i are at clip_starts[i]:clip_starts[i + 1]."""

    def __init__(
        self, clips: Iterable[Sequence[str]], split: Callable[[str], Tokens] = tokenize, clip_ids: Sequence[str] = ()
    ) -> None:
        clips = list(clips)
        texts = [text for clip in clips for text in clip]
        super().__init__(texts, [*map(split, texts)])
        self.clip_ids, self.clip_count, self.clip_starts = clip_ids, len(clips), offsets(map(len, clips))

    @cached_property
    def ngrams(self) -> NGrams:
        return count_ngrams(self.tokens, self.clip_starts)

    def by_clip(self, values: Sequence[T]) -> list[Sequence[T]]:
        """Group `values`, which has one item for each reference, by clip."""
        return [values[start:end] for start, end in pairwise(self.clip_starts)]
