"""METEOR's table of five million paraphrases, indexed once into the user's cache."""

import gzip
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from avcap.core.atomic import atomic_path
from avcap.core.cache import cache_folder
from avcap.metrics.hashing import line_keys
from avcap.metrics.meteor.resources import installed_file

LONGEST_PHRASE = 7  # words
_INDEX_VERSION = 1
_BYTES_AT_ONCE = 1 << 23


class Paraphrases(NamedTuple):
    """The phrase with the key sources[i] has the paraphrases targets[firsts[i]:lasts[i]], in the table's order."""

    sources: np.ndarray  # sorted
    firsts: np.ndarray
    lasts: np.ndarray
    targets: np.ndarray


@cache
def load_paraphrases() -> Paraphrases:
    table = installed_file("meteor/data/paraphrase-en.gz")
    path = cache_folder() / f"meteor-paraphrases-{table.stat().st_size}-v{_INDEX_VERSION}.npy"
    return open_index(table, path)


def open_index(table: Path, path: Path) -> Paraphrases:
    """The index of `table`, which is built at `path` if need be. It is memory-mapped, so that jobs share one copy."""
    index = _read(path)
    if index is None:
        try:
            index = _build_once(table, path)
        except OSError as error:
            print(f"avcap: cannot keep METEOR's index ({error}). Point AVCAP_CACHE elsewhere.", file=sys.stderr)
            index = _build(table)
    index.flags.writeable = False
    return Paraphrases(*np.split(index[1:], index[0] * np.arange(1, 4)))


def _read(path: Path) -> np.ndarray | None:
    try:
        return np.asarray(np.load(path, mmap_mode="r"))
    except (OSError, ValueError, EOFError):  # missing or truncated
        return None


def _build_once(table: Path, path: Path) -> np.ndarray:
    """Of several jobs that start together, one builds the index and the others wait for it."""
    from filelock import FileLock  # slow to import, and seldom needed

    print(f"avcap: indexing METEOR's paraphrases into {path.parent} and compiling its search, once.", file=sys.stderr)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        index = _read(path)
        if index is None:
            index = _build(table)
            with atomic_path(path) as temporary, temporary.open("wb") as file:
                np.save(file, index)
    return index


def _build(table: Path) -> np.ndarray:
    """The index as one array: the number of source phrases, followed by the fields of `Paraphrases`."""
    parts = []
    with gzip.open(table) as file:
        while lines := file.read(_BYTES_AT_ONCE) + file.readline():
            parts.append(line_keys(lines))
    # An entry is three lines: a probability, a phrase and its paraphrase. A phrase's entries are consecutive.
    _, sources, targets = np.concatenate(parts).reshape(-1, 3).T
    bounds = np.flatnonzero(np.r_[True, sources[1:] != sources[:-1], True])
    order = sources[bounds[:-1]].argsort()
    firsts, lasts = bounds[order], bounds[order + 1]
    return np.concatenate([[len(order)], sources[firsts], firsts, lasts, targets])
