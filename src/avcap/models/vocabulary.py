"""The mapping between words and token ids."""

from collections import Counter
from collections.abc import Iterable, Sequence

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
        return " ".join(self.words[index - RESERVED] for index in ids if index >= RESERVED)

    def __len__(self) -> int:
        return RESERVED + len(self.words)
