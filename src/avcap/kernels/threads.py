"""Torch's CPU threads: giving each a batch, and lending them to our own kernels."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

import torch

from avcap.core.prefetch import each_ahead

T = TypeVar("T")
R = TypeVar("R")
_Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def use_one_core() -> None:
    """For the calling thread alone. Torch gives a thread the last count that was set, when it first asks."""
    torch.get_num_threads()
    torch.set_num_threads(1)


def on_each_core(function: Callable[[T], R], batches: Sequence[T]) -> Iterator[R]:
    """In order. Each core takes batches of its own, which is quicker than sharing each operation."""
    threads = torch.get_num_threads()
    if min(threads, len(batches)) <= 1:
        yield from map(function, batches)
        return

    def on_one_core(batch: T) -> R:
        use_one_core()
        return function(batch)

    try:
        yield from each_ahead(on_one_core, batches, threads)
    finally:
        torch.set_num_threads(threads)  # for threads that start later


@cache
def openmp() -> Any:
    """The function that runs a task on each of torch's threads. Raises AttributeError if torch has no OpenMP."""
    start = ctypes.CDLL(torch._C.__file__).GOMP_parallel
    start.argtypes, start.restype = [_Task, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint], None
    return start


def in_parallel(work: Callable[[slice], None], length: int, step: int = 1, most: int | None = None) -> None:
    """Calls `work` on at most `most` shares of range(length), which begin at multiples of `step`.

    `work` must release the GIL. It runs in torch's own threads. They spin for a while after each operation, so a
    second pool would compete with them.
    """
    threads, steps = torch.get_num_threads(), -(-length // step)
    parts = min(threads, steps, threads if most is None else most)
    if parts <= 1:
        work(slice(0, length))
        return
    shares = iter([slice(part * steps // parts * step, (part + 1) * steps // parts * step) for part in range(parts)])
    errors: list[BaseException] = []

    def take_shares(_: object) -> None:
        try:
            for share in shares:
                work(share)
        except BaseException as error:  # ctypes would swallow it
            errors.append(error)

    openmp()(_Task(take_shares), None, threads, 0)
    if errors:
        raise errors[0]
