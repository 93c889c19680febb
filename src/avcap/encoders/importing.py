"""Reading features computed by other software, and matching them to clips."""

import sys
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import h5py
import numpy as np

from avcap.core.clips import Unavailable
from avcap.core.errors import UserError, some
from avcap.encoders.imported import Imported, npy_files
from avcap.formats.media_names import media_stem
from avcap.formats.store import Entry
from avcap.media.frames import spread

MAX_VALUES = 1 << 28  # in one clip's array
WIDTH_SAMPLE = 100  # how many arrays are inspected to find the feature width


def imported_features(clip_ids: Sequence[str], encoder: Imported) -> Iterator[tuple[str, Entry]]:
    """A clip whose array is missing or unusable gets a placeholder that says why."""
    with _arrays(encoder.location) as (names, open_array):
        find, width = _matcher(names), _usual_width(names, open_array, encoder.path)
        for clip_id in clip_ids:
            try:
                name = find(clip_id)
                vectors = _vectors(open_array(name), name, width)
            except Unavailable as cause:
                yield clip_id, Entry.placeholder(np.zeros((1, width), np.float32), cause)
                continue
            if limit := getattr(encoder, "max_vectors", None):
                vectors = vectors[spread(min(limit, len(vectors)), len(vectors))]
            yield clip_id, Entry(vectors, {"status": "ok", "precision": "float32"})


def report_missing(reasons: dict[str, str], clips: int, encoder: Imported) -> None:
    """Warn about the clips without features, or stop the run if they are too many of a shard's `clips`."""
    if not reasons:
        return
    examples = "; ".join(f"{clip_id}: {reason}" for clip_id, reason in islice(reasons.items(), 3))
    summary = f"{encoder.path} gives no features for {len(reasons)} of {clips} clips ({examples})."
    if len(reasons) > encoder.max_missing * clips:
        raise UserError(
            f"{summary} List only clips that have features in dataset.clips, or, to go on regardless, raise the "
            f"encoder's max_missing from {encoder.max_missing}."
        )
    print(f"avcap: {summary}", file=sys.__stderr__)


@contextmanager
def _arrays(path: Path) -> Iterator[tuple[list[str], Callable[[str], Any]]]:
    """The arrays' names, and a way to open one without reading it."""
    if path.is_dir():
        files = {file.relative_to(path).as_posix()[: -len(".npy")]: file for file in npy_files(path)}
        yield list(files), lambda name: _open_npy(files[name])
        return
    try:
        file = h5py.File(path, "r", locking=False)
    except OSError as error:
        raise UserError(f"{path} is neither a whole HDF5 file nor a folder of .npy files: {error}") from error
    with file:
        names: list[str] = []
        file.visititems(lambda name, item: names.append(name) if isinstance(item, h5py.Dataset) else None)
        yield names, file.__getitem__


def _open_npy(file: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(file, "r")  # it refuses pickled objects
    except (OSError, ValueError, EOFError) as error:
        raise Unavailable("lost", f"{file.name} is not a whole .npy file of numbers") from error


def _matcher(names: list[str]) -> Callable[[str], str]:
    """A function from a clip's id to its array's name. It tries whole paths, then base names, then folder names."""
    ranks: list[dict[str, set[str]]] = [defaultdict(set) for _ in range(5)]
    for name in names:
        folder, _, base = name.rpartition("/")
        spellings = (unquote(name), name, unquote(base), media_stem(unquote(base)), folder.rpartition("/")[2])
        for rank, spelling in zip(ranks, spellings, strict=True):
            rank[unicodedata.normalize("NFC", spelling)].add(name)

    def find(clip_id: str) -> str:
        spelling = unicodedata.normalize("NFC", clip_id)
        found = next((sorted(rank[spelling]) for rank in ranks if spelling in rank), [])
        if not found:
            raise Unavailable("lost", f"no array has this name, among such as {names[0]!r}")
        if len(found) > 1:
            raise UserError(f"Several arrays could be the features of clip {clip_id!r}: {some(found)}. Keep one.")
        return found[0]

    return find


def _shape(array: Any, name: str) -> tuple[int, int]:
    """The array's shape as (time, width). If it has more than two axes, those of length 1 are ignored."""
    if array.dtype.kind not in "fiub" or not array.shape or not array.size:
        raise Unavailable("lost", f"{name} holds no vectors of numbers")
    sides = array.shape if array.ndim <= 2 else [side for side in array.shape if side > 1]
    if len(sides) > 2:
        raise Unavailable("lost", f"{name} has the shape {array.shape}, and not (time, width)")
    if array.size > MAX_VALUES:
        raise Unavailable("lost", f"{name} has more than the limit of {MAX_VALUES:,} values")
    time, width = (1, 1, *sides)[-2:]
    return time, width


def _usual_width(names: list[str], open_array: Callable[[str], Any], path: str) -> int:
    """The commonest width in a fixed sample of the arrays, so that every shard finds the same one."""
    widths: Counter[int] = Counter()
    faults = []
    for name in (names[i] for i in spread(min(WIDTH_SAMPLE, len(names)), len(names))):
        try:
            widths[_shape(open_array(name), name)[1]] += 1
        except Unavailable as cause:
            faults.append(cause.reason)
    if not widths:
        raise UserError(f"There are no features in {path}: {faults[0] if faults else 'it holds no arrays'}.")
    return widths.most_common(1)[0][0]


def _vectors(array: Any, name: str, width: int) -> np.ndarray:
    facts = getattr(array, "attrs", {})
    if str(facts.get("status")) in ("absent", "lost"):  # a placeholder in one of avcap's own feature files
        raise Unavailable(facts["status"], str(facts.get("reason")))
    shape = _shape(array, name)
    if shape[1] != width:
        raise UserError(
            f"The imported array {name!r} has the shape {array.shape}, but most have vectors of {width} values. "
            "Each must be (time, width), with one width for all."
        )
    try:
        with np.errstate(over="ignore"):
            vectors = np.array(array, np.float32).reshape(shape)
    except OSError as error:
        raise Unavailable("lost", f"{name} cannot be read: {error}") from error
    if not np.isfinite(vectors).all():
        raise Unavailable("lost", f"{name} holds NaN or infinity")
    return vectors
