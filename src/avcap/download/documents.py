"""Reading a text file from a path or a URL."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from avcap.core.locations import is_url, split_location
from avcap.formats.columns import Columns
from avcap.formats.documents import Document, read_document

T = TypeVar("T")


def read_location(location: str, parse: Callable[[Document], T], columns: Columns | None = None) -> T:
    """Load the text at a path or URL, and `parse` it."""
    file, member = split_location(location)
    if not is_url(file):
        return parse(read_document(Path(file).expanduser(), member, columns))
    from avcap.download.files import read_file  # imports requests, which is slow and seldom needed

    return read_file(file, lambda path: parse(read_document(path, member, columns)))
