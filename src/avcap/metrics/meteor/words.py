"""The properties that METEOR matches words by: stem, WordNet synsets, and whether it is a function word."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from avcap.core.errors import UserError
from avcap.metrics.hashing import word_keys
from avcap.metrics.meteor import resources
from avcap.metrics.meteor.stemmer import stem
from avcap.metrics.text import Tokens, offsets, pack

MAX_WORDS = 1000  # the search packs positions into ten bits

# WordNet's regular endings of nouns, verbs and adjectives, each with what replaces it.
_ENDINGS = (
    *(("s", ""), ("ses", "s"), ("xes", "x"), ("zes", "z"), ("ches", "ch"), ("shes", "sh"), ("men", "man")),
    *(("ies", "y"), ("es", "e"), ("es", ""), ("ed", "e"), ("ed", ""), ("ing", "e"), ("ing", "")),
    *(("er", ""), ("est", ""), ("er", "e"), ("est", "e")),
)


class Words(NamedTuple):
    """`words` and `starts` are as in `PackedText`. From `keys` on, there is an entry for each vocabulary word."""

    words: np.ndarray
    starts: np.ndarray
    is_function: np.ndarray  # 1 or 0, for each token
    keys: np.ndarray
    codes: np.ndarray  # METEOR compares words and stems by `_java_hash`
    stem_codes: np.ndarray
    synsets: np.ndarray  # of word w, sorted: synsets[synset_starts[w]:synset_starts[w + 1]]
    synset_starts: np.ndarray


def look_up_words(sentences: Sequence[Tokens]) -> Words:
    if len(longest := max(sentences, key=len)) > MAX_WORDS:
        raise UserError(f"The caption that begins {' '.join(longest[:8])!r} is over METEOR's {MAX_WORDS:,} words.")
    text = pack(sentences)
    function_words = resources.function_words()
    facts = [_look_up(word) for word in text.vocabulary]
    return Words(
        text.words,
        text.starts,
        np.array([word in function_words for word in text.vocabulary], np.int64)[text.words],
        word_keys(text.vocabulary),
        np.array([code for code, _, _ in facts], np.int64),
        np.array([stem_code for _, stem_code, _ in facts], np.int64),
        np.fromiter(chain.from_iterable(synsets for _, _, synsets in facts), np.int64),
        offsets(len(synsets) for _, _, synsets in facts),
    )


def synsets_of(word: str) -> list[int]:
    """The WordNet synsets of `word` and of its base forms."""
    known = resources.synsets()
    forms = [word, *(resources.irregular_bases().get(word) or _regular_base(word))]
    return sorted({int(number) for form in forms for number in known.get(form, "").split()})


def _regular_base(word: str) -> list[str]:
    """The first base form that WordNet knows, from undoing each regular ending in turn. Empty if there is none."""
    if len(word) <= 2 or word.endswith("ss"):
        return []
    bases = (word.removesuffix(ending) + replacement for ending, replacement in _ENDINGS if word.endswith(ending))
    return [base for base in bases if base in resources.synsets()][:1]


@lru_cache(maxsize=1 << 16)
def _look_up(word: str) -> tuple[int, int, list[int]]:
    return _java_hash(word), _java_hash(stem(word)), synsets_of(word)


def _java_hash(word: str) -> int:
    """Java's hash of a string. It has collisions, so to METEOR "v8" and "tv" are the same word."""
    code = 0
    for character in word:
        code = (31 * code + ord(character)) & 0xFFFFFFFF
    return code
