"""Short texts that stand for files' contents, whatever their paths and times."""

import hashlib
import json
import os
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from avcap.core.atomic import write_text
from avcap.core.cache import cache_folder
from avcap.core.clips import Source
from avcap.core.keys import digest

SAMPLES, SAMPLE_BYTES = 5, 8192
# In these, an edit changes neither the size nor the bytes far from it, so a sample would miss it.
UNCOMPRESSED = (".wav", ".wave", ".w64", ".aif", ".aiff", ".au", ".caf", ".y4m", ".dv", ".bmp", ".ppm", ".tif", ".tiff")
SETTLED_NS = 2_000_000_000  # a file that was written more lately could change again and keep its times
MISSING = "missing"


def file_digest(path: Path) -> str:
    """The SHA-256 of the contents."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def whole(path: str) -> str:
    with open(path, "rb") as file:  # noqa: PTH123 (Path is slow, and there may be a million)
        return f"{os.fstat(file.fileno()).st_size} {hashlib.file_digest(file, 'sha256').hexdigest()[:20]}"


def sampled(path: str) -> str:
    """Of a media file: its size, and its bytes at both ends and at even steps between."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        size = os.fstat(file.fileno()).st_size
        if size <= 2 * SAMPLES * SAMPLE_BYTES or path.lower().endswith(UNCOMPRESSED):
            return whole(path)
        places = (step * (size - SAMPLE_BYTES) // (SAMPLES - 1) for step in range(SAMPLES))
        samples = b"".join(os.pread(file.fileno(), SAMPLE_BYTES, place) for place in places)
        return f"{size} {hashlib.sha256(samples).hexdigest()[:20]}"


class Fingerprints:
    """Reads a file again only if the file system says that it may have changed. With a `topic`, that is cached."""

    def __init__(self, topic: str | Path | None = None, read: Callable[[str], str] = sampled) -> None:
        self._path = cache_folder() / "fingerprints" / digest(str(Path(topic).absolute())) if topic else None
        self._read, self._is_changed = read, False
        self._known: dict[str, list[str]] = {}
        if self._path:
            with suppress(OSError, ValueError):
                self._known = json.loads(self._path.read_bytes())

    def of(self, path: str | Path) -> str:
        """MISSING if it cannot be read."""
        path = str(path)
        try:
            status = os.stat(path)  # noqa: PTH116
            # No program can set the time of the last change, which a rename or a copy also moves.
            state = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            if (known := self._known.get(path)) and known[0] == state:
                return known[1]
            if not stat.S_ISREG(status.st_mode):  # reading a pipe would never end
                return MISSING
            found = self._read(path)
        except (OSError, ValueError):
            return MISSING
        if time.time_ns() - status.st_ctime_ns > SETTLED_NS:
            self._known[path], self._is_changed = [state, found], True
        return found

    def of_source(self, source: Source) -> str:
        """Changes with a file's content and with the span. A URL or an archive's member is known by its name."""
        found = self.of(source.location) if source.kind == "file" else source.kind
        name = ascii(source.location) if found == MISSING or source.kind != "file" else ""
        return f"{found} {name}{source.start}:{source.end}"

    def save(self) -> None:
        if self._path and self._is_changed:
            with suppress(OSError):  # with a cache that cannot be written, the files are read again next time
                write_text(self._path, json.dumps(self._known))
            self._is_changed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.save()


def identity(source: Source) -> str:
    return Fingerprints().of_source(source)


def content_of(location: Path, files: list[Path] | None = None) -> str:
    """Of every byte of a file, or of the `files` in the folder `location` and of their names in it."""
    with Fingerprints(location, whole) as known:
        if files is None:
            return known.of(location)
        return digest([(ascii(str(file.relative_to(location))), known.of(file)) for file in files])
