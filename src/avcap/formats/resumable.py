"""Updating a store incrementally: finished clips are reused, also after the job was killed."""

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

SECONDS_PER_PART = 60.0  # a killed job loses at most this much work

Compute = Callable[[list[str]], Iterable[tuple[str, Entry]]]
# (clip id, stored attributes) -> the attributes to update if the stored array is reusable, or None to recompute it.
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

    `identities` maps each clip id to a fingerprint of its input. A clip from a killed run or an `earlier` store is
    reused if the settings match and so does its fingerprint (or `reuse` accepts it). New clips go to small part files
    first, because killing a process corrupts any HDF5 file that it is writing.
    """
    parts = parts or parts_folder(path)
    done: dict[str, Path] = {}
    amendments: dict[str, Mapping[str, Any]] = {}
    for file, store in readable_stores([*earlier, *sorted(parts.glob("*.h5"), key=os.path.getmtime)], settings):
        for clip_id in identities.keys() & store.keys():
            # Retry lost clips, since the fault may have been temporary.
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
    """Open each store that was written with these `settings`. Damaged files are skipped."""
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
    """Copy each clip from the store `files[clip_id]` into a new store, updating its attributes from `amendments`."""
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
                put(file, clip_id, Entry(entry.values, _provenance(entry, identities[clip_id]) | entry.facts))
                written[clip_id] = part
                if time.monotonic() > due:
                    break
    return written


def _provenance(entry: Entry, identity: str) -> dict[str, str]:
    labels = {"source": identity, "identity": identity}
    if isinstance(entry.values, np.ndarray) and entry.values.dtype == np.float32:  # features
        labels["checksum"] = sha256(np.ascontiguousarray(entry.values).data).hexdigest()[:20]
    return labels
