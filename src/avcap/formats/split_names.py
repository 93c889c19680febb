"""Recognising the name of a split in a folder name, a file name or a table cell."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from avcap.core.clips import Split

SPLIT_NAMES: Mapping[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
# "eval" and "development" are ambiguous. datasets/implied_splits.py resolves them from the other names in use.
_KINDS = {
    **SPLIT_NAMES,
    **dict.fromkeys(("eval", "evaluation", "holdout", "heldout"), "eval"),
    "development": "development",
    "trainval": "train",
    "publictect": "test",  # as misspelt in the name of LSMDC's file of 1,000 test clips
}
_FILLER = "(?:set|split|data|dataset|video|vid|clip|audio|sound|image|file|caption|public|private)s?"
_SPLIT_WORD = re.compile(f"(?:{_FILLER})?({'|'.join(_KINDS)})(?:{_FILLER})?")
_MAY_NAME_A_SPLIT = re.compile("train|val|dev|te[sc]t|h[eo]ldout")


class SplitName(NamedTuple):
    kind: str  # train, val, test, eval or development
    other_words: tuple[str, ...]  # words other than filler: none in `train_videos`, "station" in `train_station`


@lru_cache(maxsize=1024)
def parse_split_name(name: str) -> SplitName | None:
    if not _MAY_NAME_A_SPLIT.search(name.lower()):
        return None
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    found = {word: _KINDS[match[1]] for word in words if (match := _SPLIT_WORD.fullmatch(word))}
    kinds = set(found.values())
    if kinds == {"train", "val"}:
        kinds = {"train"}
    others = tuple(word for word in words if word not in found and not re.fullmatch(_FILLER, word))
    return SplitName(kinds.pop(), others) if len(kinds) == 1 else None


def split_labels(cells: Iterable[tuple[str, object]]) -> tuple[tuple[str, str], ...]:
    """The (header, cell) pairs of a row in which the whole cell is the name of a split."""
    return tuple(
        (header, cell)
        for header, cell in cells
        if isinstance(cell, str) and len(cell) < 30 and (name := parse_split_name(cell)) and not name.other_words
    )
