"""Keys, which are 64-bit hashes of words and phrases. With them, texts can be compared without a shared vocabulary."""

from collections.abc import Sequence

import numpy as np

from avcap.core.compiled import kernel, subroutine

_SPACE, _NEWLINE = b" \n"
_MULTIPLIER = 0x2545F4914F6CDD1D


def word_keys(words: Sequence[str]) -> np.ndarray:
    return line_keys("\n".join([*words, ""]).encode(errors="replace"))


def line_keys(lines: bytes) -> np.ndarray:
    """The key of the phrase on each line."""
    return _hash_lines(np.frombuffer(lines, np.uint8), lines.count(b"\n"))


@subroutine
def extend_key(key: int, word: int) -> int:
    """The key of a phrase after a word is appended, from the keys of both. The empty phrase has the key 0."""
    for _ in range(2):
        key *= _MULTIPLIER
        key ^= (key >> 32) & 0xFFFFFFFF
    return key + word


@subroutine
def find_key(keys: np.ndarray, key: int, low: int, high: int) -> int:
    """Binary search: the first index in the sorted keys[low:high] whose value is at least `key`."""
    while low < high:
        middle = (low + high) >> 1
        if keys[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _hash_lines(text: np.ndarray, lines: int) -> np.ndarray:
    keys = np.zeros(lines, np.int64)
    line, word = 0, 1
    for byte in text:
        if byte == _SPACE or byte == _NEWLINE:  # noqa: SIM109 (numba compiles this form better)
            keys[line] = extend_key(keys[line], extend_key(word, 0))
            line, word = line + (byte == _NEWLINE), 1
        else:
            word = extend_key(word, np.int64(byte))
    return keys
