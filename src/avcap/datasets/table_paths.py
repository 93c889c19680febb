"""Finding the files that the paths in a table refer to."""

import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path, PurePosixPath
from urllib.parse import urljoin

from avcap.core.clips import Source
from avcap.core.locations import is_url
from avcap.formats.clip_info import ClipInfo

PATHS_TO_TRY = 100


class TablePaths:
    """Resolves paths relative to the table's own folder or URL.

    `avcap caption` writes paths relative to the folder that it ran in. So if none of the first `paths` exists next to
    the table, the current folder is tried, and then the folders above the table.
    """

    def __init__(self, table: str, paths: Iterable[str]) -> None:
        self._url = table if is_url(table) else None
        relative = (path for path in paths if path and not path.startswith(("/", "~/")) and not is_url(path))
        sample = [] if self._url else [path.replace("\\", "/") for path in islice(relative, PATHS_TO_TRY)]
        beside = Path(table).expanduser().parent
        folders = [beside, Path(), *beside.parents, *beside.absolute().parents]
        found = next((folder for folder in folders if any(os.path.lexists(folder / path) for path in sample)), None)
        self.finds_nothing = bool(sample) and found is None
        self._prefix = "" if (found or beside) == Path() else f"{found or beside}/"

    def source(self, location: str, info: ClipInfo) -> Source:
        if is_url(location) or self._url:
            return Source(urljoin(self._url or "", location), "url", info.start, info.end)
        if "\\" in location and not os.path.lexists(self._prefix + location):  # written on Windows
            location = location.replace("\\", "/")
        if location.startswith("~/"):
            location = str(Path(location).expanduser())
        elif location.startswith("./"):
            location = str(PurePosixPath(location))
        return Source(location if location.startswith("/") else self._prefix + location, "file", info.start, info.end)
