"""A file of unit vectors in float16 that grows a batch at a time, so that a kill costs one batch."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np


def read_rows(path: Path, width: int) -> np.ndarray:
    """Those that were written whole. A crash can leave part of a row, or zeros where rows should be."""
    values = np.fromfile(path, np.float16) if path.exists() else np.zeros(0, np.float16)
    rows = values[: len(values) // width * width].reshape(-1, width)
    is_whole = np.abs(np.einsum("ij,ij->i", rows, rows, dtype=np.float32) - 1) < 0.01
    return rows if is_whole.all() else rows[: is_whole.argmin()]


def appending(path: Path, kept: np.ndarray, batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Passes on each of `batches`, once it is written after the rows that are `kept`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.truncate(kept.nbytes)
        for batch in batches:
            file.write(batch.tobytes())
            file.flush()
            yield batch
