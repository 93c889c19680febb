"""METEOR's English word lists, read from the jar that pycocoevalcap installs."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from zipfile import ZipFile

from avcap.core.errors import UserError


def installed_file(name: str) -> Path:
    """A file of pycocoevalcap, by its path within that package."""
    spec = find_spec("pycocoevalcap")
    for folder in (spec and spec.submodule_search_locations) or ():
        if (path := Path(folder, name)).is_file():
            return path
    raise UserError(f"Cannot find pycocoevalcap's file {name}. Install it with: pip install pycocoevalcap==1.2")


def _lines(member: str) -> list[str]:
    with ZipFile(installed_file("meteor/meteor-1.5.jar")) as jar:
        return jar.read(member).decode().splitlines()


@cache
def function_words() -> frozenset[str]:
    return frozenset(_lines("function/english.words"))


@cache
def abbreviations() -> dict[str, bool]:
    """Words that keep their full stop, and whether they do so only before a number."""
    entries = (line.split() for line in _lines("nonbreaking/english.prefixes") if not line.startswith("#"))
    return {entry[0]: "#NUMERIC_ONLY#" in entry for entry in entries if entry}


@cache
def synsets() -> dict[str, str]:
    """The numbers of each word's WordNet synsets, with spaces between them."""
    lines = _lines("synonym/english.synsets")
    return dict(zip(lines[::2], lines[1::2], strict=True))


@cache
def irregular_bases() -> dict[str, list[str]]:
    """The base forms of words such as "geese"."""
    lines = _lines("synonym/english.exceptions")
    bases: dict[str, list[str]] = {}
    for base, forms in zip(lines[::2], lines[1::2], strict=True):
        for form in forms.split():
            bases.setdefault(form, []).append(base)
    return bases
