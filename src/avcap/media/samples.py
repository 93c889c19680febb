"""Audio samples that stay on disk, so that a long recording needs little memory."""

import io
from tempfile import SpooledTemporaryFile
from typing import Protocol
from weakref import finalize

import numpy as np

from avcap.media.findings import Findings

MAX_BYTES_IN_MEMORY = 4 << 20


class Samples(Protocol):
    """16-bit samples that may be on disk. A slice is an array, and `samples[:]` is all of them."""

    def __len__(self) -> int: ...

    def __getitem__(self, span: slice, /) -> np.ndarray: ...


class Recording:
    """`Samples` that can be appended to. They move from memory to a temporary file once there are many."""

    dtype = np.dtype(np.int16)

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(MAX_BYTES_IN_MEMORY)  # noqa: SIM115
        finalize(self, self._file.close)
        self.is_silent = True
        self.findings = Findings()

    def append(self, samples: np.ndarray) -> None:
        self._file.seek(0, io.SEEK_END)
        self._file.write(samples.tobytes())
        self.is_silent = self.is_silent and not samples.any()

    def __len__(self) -> int:
        return self._file.seek(0, io.SEEK_END) // self.dtype.itemsize

    def __getitem__(self, span: slice) -> np.ndarray:
        start, stop, step = span.indices(len(self))
        self._file.seek(start * self.dtype.itemsize)
        return np.frombuffer(self._file.read(max(0, stop - start) * self.dtype.itemsize), self.dtype)[::step]
