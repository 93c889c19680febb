"""A store is an HDF5 file with one array for each clip. Thumbnails, audio and features are all kept in stores."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import h5py
import numpy as np

from avcap.core.clips import Unavailable
from avcap.core.errors import UserError

FORMAT_VERSION = 1
VALUES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Entry:
    """One clip in a store: its array, and the `facts` that become the array's HDF5 attributes."""

    values: Any  # an array, or a sliceable object for a recording that is too long for memory
    facts: dict[str, Any] = field(default_factory=lambda: {"status": "ok"})

    @classmethod
    def placeholder(cls, values: np.ndarray, cause: Unavailable) -> "Entry":
        return cls(values, {"status": cause.status, "reason": cause.reason})


def dataset_name(clip_id: str) -> str:
    """Percent-encode the characters that HDF5 would read as a path."""
    return "%2E" if clip_id == "." else clip_id.replace("%", "%25").replace("/", "%2F")


def _new_file(path: Path) -> h5py.File:
    """Like `h5py.File(path, "w", locking=False)`, but a write that fails raises at once.

    By default HDF5 buffers a small array until its dataset is closed. A full disk then raises no exception, and the
    half-closed dataset crashes the process later. So the (sieve) buffer is turned off.
    """
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_sieve_buf_size(0)
    access.set_file_locking(False, False)
    access.set_libver_bounds(h5py.h5f.LIBVER_EARLIEST, h5py.h5f.LIBVER_LATEST)
    creation = h5py.h5p.create(h5py.h5p.FILE_CREATE)
    creation.set_obj_track_times(False)
    return h5py.File(h5py.h5f.create(os.fsencode(path), fcpl=creation, fapl=access))


@contextmanager
def create_store(path: Path, settings: Mapping[str, Any]) -> Iterator[h5py.File]:
    try:
        with _new_file(path) as file:
            file.attrs.update({key: value for key, value in settings.items() if isinstance(value, str | int | float)})
            file.attrs.update(format_version=FORMAT_VERSION, settings=json.dumps(settings, sort_keys=True))
            yield file
    except RuntimeError as error:  # h5py raises this, not OSError, for some failed writes
        if found := re.search(r"errno = (\d+)", str(error)):
            raise OSError(int(found[1]), str(error)) from error
        raise


def put(file: h5py.File, clip_id: str, entry: Entry) -> None:
    name, values = dataset_name(clip_id), entry.values
    if isinstance(values, np.ndarray):
        stored = file.create_dataset(name, data=values)
    else:
        stored = file.create_dataset(name, len(values), values.dtype)
        for start in range(0, len(values), VALUES_AT_ONCE):
            stored[start : start + VALUES_AT_ONCE] = values[start : start + VALUES_AT_ONCE]
    stored.attrs.update(entry.facts)


def describe_content(file: h5py.File) -> str:
    """A digest of what later stages read from the store. It does not depend on the media's paths or file times."""
    is_probe = json.loads(file.attrs["settings"]).get("model") in ("frames", "audio")
    entries = []
    for name in sorted(file):
        facts = file[name].attrs
        if (status := facts["status"]) == "ok":
            entries.append([name, facts.get("checksum") or facts["source"]])
        else:  # a probe's reason appears in status.csv, so a change of it counts
            entries.append([name, status, facts["reason"] if is_probe else ""])
    return hashlib.sha256(json.dumps(entries).encode()).hexdigest()[:20]


def read_content(path: Path) -> str:
    with h5py.File(path, "r", locking=False) as file:
        return file.attrs.get("content") or describe_content(file)


class Store(Mapping[str, h5py.Dataset]):
    """Read access to one or more store files. It takes no file locks, which network file systems often lack."""

    def __init__(self, *paths: Path) -> None:
        self._files = [h5py.File(path, "r", locking=False) for path in paths]
        for path, file in zip(paths, self._files, strict=True):
            if file.attrs.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
                raise UserError(f"{path} was written by a newer avcap. Upgrade avcap to read it.")
        self._maps: dict[str, np.ndarray] = {}
        self._places = {unquote(name): (file, name) for file in self._files for name in file}

    @property
    def settings(self) -> dict[str, Any] | None:
        """The settings that produced the arrays, or None if avcap did not write the file."""
        text = self._files[0].attrs.get("settings")
        return None if text is None else json.loads(text)

    def require(self, clip_id: str) -> h5py.Dataset:
        """The clip's array. Raises Unavailable if it is a placeholder for an absent or lost clip."""
        stored = self[clip_id]
        if (status := stored.attrs["status"]) != "ok":
            raise Unavailable(status, stored.attrs["reason"])
        return stored

    def mapped(self, clip_id: str) -> np.ndarray:
        """Like `require`, but memory-mapped, so that the features of a data set need not fit in RAM."""
        stored, (file, _) = self.require(clip_id), self._places[clip_id]
        if file.filename not in self._maps:
            self._maps[file.filename] = np.memmap(file.filename, mode="r")
        return np.ndarray(stored.shape, stored.dtype, self._maps[file.filename], stored.id.get_offset())

    def __getitem__(self, clip_id: str) -> h5py.Dataset:
        file, name = self._places[clip_id]
        return file[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        for file in self._files:
            file.close()
