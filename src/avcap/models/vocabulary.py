"""The mapping between words and token ids."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from avcap.metrics.scripts import has_unspaced_words, join_tokens, split_joined

PAD, SOS, EOS, UNK = range(4)
RESERVED = 4


class Vocabulary:
    def __init__(self, words: Iterable[str] = ()) -> None:
        self.words = list(words)
        self._ids = {word: index for index, word in enumerate(self.words, RESERVED)}

    def extended(self, captions: Iterable[Sequence[str]], min_count: int) -> "Vocabulary":
        """A copy that adds the new words which occur at least `min_count` times. Known words keep their ids."""
        counts = Counter(word for caption in captions for word in caption if word not in self._ids)
        frequent = sorted((word for word in counts if counts[word] >= min_count), key=lambda w: (-counts[w], w))
        return Vocabulary([*self.words, *frequent])

    def encode(self, caption: Sequence[str]) -> list[int]:
        return [SOS, *(self._ids.get(word, UNK) for word in caption), EOS]

    def decode(self, ids: Iterable[int]) -> str:
        words = [self.words[index - RESERVED] for index in ids if index >= RESERVED]
        return " ".join(words) if self._needs_spaces else join_tokens(words)

    def words_of(self, decoded: str) -> list[str]:
        """The words that `decode` made this caption from."""
        return decoded.split(" ") if self._needs_spaces else split_joined(decoded)

    @cached_property
    def _needs_spaces(self) -> bool:
        """A model stored by 0.2.0 may have learnt Chinese in words or phrases, which only spaces keep apart."""
        return has_unspaced_words(self.words)

    def __len__(self) -> int:
        return RESERVED + len(self.words)
