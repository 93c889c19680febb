"""An append-only file of float16 unit vectors, so that a killed job loses at most one batch."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np


def read_rows(path: Path, width: int) -> np.ndarray:
    """The rows up to the first one whose norm is not 1. A crash can leave a partial row, or rows of zeros."""
    values = np.fromfile(path, np.float16) if path.exists() else np.zeros(0, np.float16)
    rows = values[: len(values) // width * width].reshape(-1, width)
    is_whole = np.abs(np.einsum("ij,ij->i", rows, rows, dtype=np.float32) - 1) < 0.01
    return rows if is_whole.all() else rows[: is_whole.argmin()]


def appending(path: Path, kept: np.ndarray, batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Truncate the file to the `kept` rows, then append each batch and yield it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.truncate(kept.nbytes)
        for batch in batches:
            file.write(batch.tobytes())
            file.flush()
            yield batch
