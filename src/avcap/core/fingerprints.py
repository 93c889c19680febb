"""Fingerprints: short strings that identify a file by its content, whatever its path and modification time."""

import hashlib
import json
import os
import stat
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from avcap.core.atomic import write_text
from avcap.core.cache import cache_folder
from avcap.core.clips import Source
from avcap.core.keys import digest

SAMPLES, SAMPLE_BYTES = 5, 8192
# These formats are hashed in full: an edit changes neither their size nor distant bytes, so sampling would miss it.
UNCOMPRESSED = (".wav", ".wave", ".w64", ".aif", ".aiff", ".au", ".caf", ".y4m", ".dv", ".bmp", ".ppm", ".tif", ".tiff")
SETTLED_NS = 2_000_000_000  # timestamps are coarse, so a file younger than this could change again and keep them
MISSING = "missing"


def file_digest(path: str | Path) -> str:
    with open(path, "rb") as file:  # noqa: PTH123 (Path is slow, and there may be a million files)
        return hashlib.file_digest(file, "sha256").hexdigest()


def whole(path: str) -> str:
    """A fingerprint of the file's size and all its bytes."""
    return f"{os.path.getsize(path)} {file_digest(path)[:20]}"  # noqa: PTH202


def sampled(path: str) -> str:
    """A quick fingerprint for media: the file's size, and a few evenly spaced blocks, from its first to its last."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        size = os.fstat(file.fileno()).st_size
        if size <= 2 * SAMPLES * SAMPLE_BYTES or path.lower().endswith(UNCOMPRESSED):
            return whole(path)
        places = (step * (size - SAMPLE_BYTES) // (SAMPLES - 1) for step in range(SAMPLES))
        samples = b"".join(os.pread(file.fileno(), SAMPLE_BYTES, place) for place in places)
        return f"{size} {hashlib.sha256(samples).hexdigest()[:20]}"


class Fingerprints(AbstractContextManager["Fingerprints"]):
    """Hashes a file again only if its `stat` has changed. Given a `topic`, results are cached on disk under it."""

    def __init__(self, topic: str | Path | None = None, read: Callable[[str], str] = sampled) -> None:
        self._path = cache_folder() / "fingerprints" / digest(str(Path(topic).absolute())) if topic else None
        self._read, self._is_changed = read, False
        self._known: dict[str, list[str]] = {}
        if self._path:
            with suppress(OSError, ValueError):
                self._known = json.loads(self._path.read_bytes())

    def of(self, path: str | Path) -> str:
        """The file's fingerprint, or MISSING if it cannot be read."""
        path = str(path)
        try:
            status = os.stat(path)  # noqa: PTH116
            # Unlike mtime, ctime cannot be set back by a program, and a rename or a copy updates it too.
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
        """A fingerprint of the file and the time span. A URL or an archive member is identified by its name."""
        found = self.of(source.location) if source.kind == "file" else source.kind
        name = ascii(source.location) if found == MISSING or source.kind != "file" else ""
        return f"{found} {name}{source.start}:{source.end}"

    def save(self) -> None:
        if self._path and self._is_changed:
            with suppress(OSError):  # a read-only cache only means hashing the files again next time
                write_text(self._path, json.dumps(self._known))
            self._is_changed = False

    def __exit__(self, *_: object) -> None:
        self.save()


def identity(source: Source) -> str:
    return Fingerprints().of_source(source)


def content_of(location: Path, files: list[Path] | None = None) -> str:
    """A fingerprint of every byte of the file `location` or, for a folder, of its `files` and their relative paths."""
    with Fingerprints(location, whole) as known:
        if files is None:
            return known.of(location)
        return digest([(ascii(str(file.relative_to(location))), known.of(file)) for file in files])


def folder_content(folder: Path) -> str:
    """The fingerprint of a model's folder: of the files directly in it, apart from hidden ones."""
    return content_of(folder, sorted(file for file in folder.iterdir() if file.is_file() and file.name[0] != "."))
