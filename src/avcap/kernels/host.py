"""Settings of the whole process. A process of our own keeps them, and a program that calls avcap gets its own back."""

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
    """These cannot be undone, so only the `avcap` command and the workflow's jobs call this."""
    if wants_plain():
        return
    # oneDNN keeps a kernel for each of the last 1,024 shapes. Captions make many, at 0.5 to 1.5 MB each. Float32
    # products take so long that compiling their kernels again costs nothing measurable.
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "16" if precision == "float32" else "512")
    # glibc hands each large tensor back to the system, and faulting its pages in again takes a fifth of the time.
    if platform.libc_ver()[0] == "glibc":
        m_trim_threshold, m_mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(m_trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(m_mmap_max, 0)


@contextmanager
def as_guest() -> Iterator[None]:
    """For a verb of the Python API: each `change` inside the block is undone at its end."""
    with ExitStack() as stack, explaining_lack_of_memory():
        stack.callback(_undo.reset, _undo.set(stack))
        yield


def change(setter: Callable[[T], object], old: T, new: T) -> None:
    if (stack := _undo.get()) is not None:
        stack.callback(setter, old)
    setter(new)
