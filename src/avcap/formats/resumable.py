"""Bringing a store up to date without redoing the clips that are done."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Any
from uuid import uuid4

import h5py
import numpy as np

from avcap.core.atomic import atomic_path
from avcap.core.file_names import hidden_beside
from avcap.core.progress import track
from avcap.formats.store import Entry, Store, create_store, dataset_name, describe_content, put

SECONDS_PER_PART = 60.0  # the most work that a kill can cost

Compute = Callable[[list[str]], Iterable[tuple[str, Entry]]]
# From a clip's id and its stored attributes to the attributes that must change, or None if it must be computed again.
Reuse = Callable[[str, Mapping[str, Any]], Mapping[str, Any] | None]


def parts_folder(path: Path) -> Path:
    return hidden_beside(path, ".parts")


def update_store(
    path: Path,
    settings: Mapping[str, Any],
    identities: Mapping[str, str],
    compute: Compute,
    earlier: Sequence[Path] = (),
    reuse: Reuse | None = None,
    parts: Path | None = None,
) -> int:
    """Write the store for the clips in `identities`, and return how many had to be computed.

    A clip is reused, from a killed run or from the `earlier` stores, if the settings and its identity are the same, or
    if `reuse` says so. New clips go to small part files first, because a kill ruins an HDF5 file that is open.
    """
    parts = parts or parts_folder(path)
    done: dict[str, Path] = {}
    amendments: dict[str, Mapping[str, Any]] = {}
    for file, store in readable_stores([*earlier, *sorted(parts.glob("*.h5"), key=os.path.getmtime)], settings):
        for clip_id in identities.keys() & store.keys():
            # A clip that was lost gets another try, since the fault may have passed.
            if (facts := dict(store[clip_id].attrs))["status"] == "lost":
                continue
            unchanged: Any = {} if facts.get("identity") == identities[clip_id] else None
            if (amendment := reuse(clip_id, facts) if reuse else unchanged) is not None:
                done[clip_id], amendments[clip_id] = file, amendment
    missing = [clip_id for clip_id in identities if clip_id not in done]
    if missing:
        entries = track(compute(missing), len(missing), str(settings["model"]))
        done.update(_write_parts(parts, settings, identities, entries))
    merge(path, settings, {clip_id: done[clip_id] for clip_id in identities}, amendments)
    return len(missing)


def readable_stores(files: Iterable[Path], settings: Mapping[str, Any]) -> Iterator[tuple[Path, Store]]:
    """Those with these settings. A damaged one has nothing to reuse."""
    for file in files:
        try:
            store = Store(file)
        except OSError:
            continue
        with store:
            if store.settings == settings:
                yield file, store


def merge(
    path: Path, settings: Mapping[str, Any], files: Mapping[str, Path], amendments: Mapping[str, Mapping[str, Any]]
) -> None:
    """Write a store with each clip's entry from its file, and with the attributes that `amendments` has for it."""
    with atomic_path(path) as temporary, create_store(temporary, settings) as merged:
        for file in dict.fromkeys(files.values()):
            with h5py.File(file, "r", locking=False) as part:
                for clip_id in [clip_id for clip_id, own in files.items() if own == file]:
                    part.copy(name := dataset_name(clip_id), merged, name)
                    if amendment := amendments.get(clip_id):
                        merged[name].attrs.update(amendment)
        merged.attrs["content"] = describe_content(merged)


def _write_parts(
    folder: Path, settings: Mapping[str, Any], identities: Mapping[str, str], entries: Iterator[tuple[str, Entry]]
) -> dict[str, Path]:
    written = {}
    for first in entries:
        part, due = folder / f"{uuid4().hex}.h5", time.monotonic() + SECONDS_PER_PART
        with atomic_path(part) as temporary, create_store(temporary, settings) as file:
            for clip_id, entry in chain([first], entries):
                put(file, clip_id, Entry(entry.values, _labels(entry, identities[clip_id]) | entry.facts))
                written[clip_id] = part
                if time.monotonic() > due:
                    break
    return written


def _labels(entry: Entry, identity: str) -> dict[str, str]:
    labels = {"source": identity, "identity": identity}
    if isinstance(entry.values, np.ndarray) and entry.values.dtype == np.float32:  # features
        labels["checksum"] = sha256(np.ascontiguousarray(entry.values).data).hexdigest()[:20]
    return labels
