"""Table cells that hold a list, as JSON, Python or NumPy prints it. Nothing in them is evaluated as code."""

import json
import re
from ast import literal_eval
from contextlib import suppress
from typing import Any

from avcap.formats.annotations import Span
from avcap.formats.clip_info import parse_span

_STRING = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
# NumPy prints no commas. `literal_eval` on the whole cell would then join all the strings into one.
_STRINGS = re.compile(rf"\[(?:\s*(?:{_STRING})\s*,?)++\s*\]")
_ONE_STRING = re.compile(_STRING)
_PAIR = re.compile(r"[\[(]([^\[\]()]*)[\])]")


def captions_in(cell: str) -> list[Any]:
    """The items of a list of captions, or else the cell itself: `[music] a man sings` is one caption."""
    if _STRINGS.fullmatch(cell) and not cell.startswith('["'):
        return _python_strings(cell)
    if re.match(r'\[\s*(["\]]|[\[{]\s*")', cell):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return _python_strings(cell) if _STRINGS.fullmatch(cell) else [cell]


def _python_strings(cell: str) -> list[str]:
    try:
        return [literal_eval(item) if "\\" in item else item[1:-1] for item in _ONE_STRING.findall(cell)]
    except SyntaxError as error:
        raise ValueError(f"the list {cell[:40]}... has a bad backslash escape.") from error


def spans_in(value: Any) -> list[Span] | None:
    """Read `[start, end]` or a list of such pairs, from JSON or from a cell. None if it is not a list."""
    if isinstance(value, str) and value.startswith("["):
        pairs = [re.findall(r"""[^\s,'"]+""", pair) for pair in _PAIR.findall(value)]
    elif isinstance(value, list):
        pairs = value if value and isinstance(value[0], list) else [value]
    else:
        return None
    if any(len(pair) not in (0, 2) for pair in pairs):
        raise ValueError(f"{str(value)[:60]} is not a [start, end] pair, or a list of them.")
    # NumPy prints 5.0 as "5."
    return [parse_span(*(str(time).removesuffix(".") for time in pair)) for pair in pairs if pair]
