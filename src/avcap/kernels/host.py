"""Process-wide settings. avcap's own processes keep them; the Python API restores the caller's when it returns."""

import ctypes
import os
import platform
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TypeVar

from avcap.kernels.limits import wants_plain
from avcap.kernels.memory import explaining_lack_of_memory

T = TypeVar("T")
_undo: ContextVar[ExitStack | None] = ContextVar("undo", default=None)


def tune_own_process(precision: str = "auto") -> None:
    """These settings cannot be undone, so only the `avcap` command and the workflow's jobs apply them."""
    if wants_plain():
        return
    # By default oneDNN caches kernels for 1,024 shapes, at 0.5 to 1.5 MB each, and captions have many shapes. In
    # float32 the products are slow enough that recompiling costs nothing measurable, so a tiny cache will do.
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "16" if precision == "float32" else "512")
    # Stop glibc from returning large blocks to the system: faulting them in again takes a fifth of the run time.
    if platform.libc_ver()[0] == "glibc":
        m_trim_threshold, m_mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(m_trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(m_mmap_max, 0)


@contextmanager
def as_guest() -> Iterator[None]:
    """Wraps a function of the Python API. Every `change` made inside the block is undone at its end."""
    with ExitStack() as stack, explaining_lack_of_memory():
        stack.callback(_undo.reset, _undo.set(stack))
        yield


def change(setter: Callable[[T], object], old: T, new: T) -> None:
    if (stack := _undo.get()) is not None:
        stack.callback(setter, old)
    setter(new)
