"""Using torch's CPU threads: for one batch each, or to run our own kernels."""

import ctypes
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

import torch

from avcap.core.prefetch import each_ahead

T = TypeVar("T")
R = TypeVar("R")
_Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def use_one_core() -> None:
    """Limit the calling thread to one core. Asking first stops torch from later applying another thread's setting."""
    torch.get_num_threads()
    torch.set_num_threads(1)


def on_each_core(function: Callable[[T], R], batches: Iterable[T]) -> Iterator[R]:
    """Like `map`, with one batch on each core, which is faster than splitting every operation across cores."""
    threads, rest = torch.get_num_threads(), iter(batches)
    first = list(islice(rest, min(threads, 2)))
    if len(first) < 2:  # one core, or a single batch that should get all the cores
        yield from map(function, chain(first, rest))
        return

    def on_one_core(batch: T) -> R:
        use_one_core()
        return function(batch)

    try:
        yield from each_ahead(on_one_core, chain(first, rest), threads)
    finally:
        torch.set_num_threads(threads)  # threads that start later inherit the last setting


@cache
def openmp() -> Any:
    """GOMP_parallel, which runs a task on each of torch's threads. Raises AttributeError if torch has no OpenMP."""
    start = ctypes.CDLL(torch._C.__file__).GOMP_parallel
    start.argtypes, start.restype = [_Task, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint], None
    return start


def in_parallel(work: Callable[[slice], None], length: int, step: int = 1, max_parts: int | None = None) -> None:
    """Split range(length) into slices that start at multiples of `step`, and call `work` on them in parallel.

    `work` must release the GIL. It runs on torch's OpenMP threads, which busy-wait after each operation, and so would
    compete with a pool of our own.
    """
    threads, steps = torch.get_num_threads(), -(-length // step)
    parts = min(threads, steps, threads if max_parts is None else max_parts)
    if parts <= 1:
        work(slice(0, length))
        return
    slices = iter([slice(part * steps // parts * step, (part + 1) * steps // parts * step) for part in range(parts)])
    errors: list[BaseException] = []

    def run_slices(_: object) -> None:
        try:
            for part_slice in slices:
                work(part_slice)
        except BaseException as error:  # ctypes would swallow it
            errors.append(error)

    openmp()(_Task(run_slices), None, threads, 0)
    if errors:
        raise errors[0]
