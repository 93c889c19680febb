"""Prefetching in background threads, with results in order and bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from threading import Condition
from typing import Any, TypeVar

T = TypeVar("T")
BYTES_PER_THREAD = 48 << 20  # over three minutes of VGG-16's frames, and half a minute of C3D's
LEAST_BYTES = 16 << 10  # the size charged for a small item, which bounds how many can be queued
STREAMS_PER_THREAD = 4  # submitted in advance, so that other threads stay busy while one reads a long clip
_END = object()


def prefetch(streams: Iterable[Iterable[T]], threads: int, most_bytes: int | None = None) -> Iterator[T]:
    """Like `chain(*streams)`, with the streams read in threads. Reading pauses while `most_bytes` are queued."""
    buffer = _Buffer(threads * BYTES_PER_THREAD if most_bytes is None else most_bytes)
    waiting = iter(streams)
    running: deque[tuple[Future[None], deque[Any]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        try:
            while True:
                for stream in islice(waiting, threads * STREAMS_PER_THREAD - len(running)):
                    queue: deque[Any] = deque()
                    running.append((pool.submit(buffer.fill, queue, stream), queue))
                if not running:
                    return
                future, queue = running.popleft()
                yield from buffer.drain(queue)
                future.result()
        finally:
            buffer.abandon()
            pool.shutdown(cancel_futures=True)


def each_ahead(function: Callable[[Any], T], items: Iterable[Any], threads: int) -> Iterator[T]:
    """Like `map`, in threads. Unlike `Executor.map`, it submits only a few items ahead of the consumer."""
    waiting = iter(items)
    running: deque[Future[T]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        try:
            while True:
                running.extend(pool.submit(function, item) for item in islice(waiting, 2 * threads + 1 - len(running)))
                if not running:
                    return
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


class _Buffer:
    """One memory budget, shared by the queues of all the streams."""

    def __init__(self, most_bytes: int) -> None:
        self._room, self._changed, self._is_abandoned = most_bytes, Condition(), False
        self._drained: deque[Any] | None = None

    def fill(self, queue: deque[Any], stream: Iterable[Any]) -> None:
        def may_go_on() -> bool:
            # The stream that the consumer waits for may exceed the budget, or later streams could deadlock it.
            return self._room > 0 or self._is_abandoned or (queue is self._drained and not queue)

        try:
            for item in stream:
                self._put(queue, item)
                with self._changed:
                    self._changed.wait_for(may_go_on)
                if self._is_abandoned:
                    return
        finally:
            self._put(queue, _END)

    def _put(self, queue: deque[Any], item: Any) -> None:
        size = max(LEAST_BYTES, _bytes_in(item))
        with self._changed:
            queue.append((item, size))
            self._room -= size
            if queue is self._drained:
                self._changed.notify_all()

    def drain(self, queue: deque[Any]) -> Iterator[Any]:
        self._drained = queue
        while True:
            with self._changed:
                self._changed.wait_for(lambda: queue)
                item, size = queue.popleft()
                self._room += size
                self._changed.notify_all()
            if item is _END:
                return
            yield item

    def abandon(self) -> None:
        with self._changed:
            self._is_abandoned = True
            self._changed.notify_all()


def _bytes_in(item: Any) -> int:
    return sum(map(_bytes_in, item)) if isinstance(item, list | tuple) else getattr(item, "nbytes", 0)
