import itertools
import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avcap.core.prefetch import prefetch


@given(st.lists(st.lists(st.integers(), max_size=9), max_size=9), st.integers(1, 4), st.integers(0, 10**5))
def test_items_come_in_order(streams, threads, most_bytes):
    assert list(prefetch(streams, threads, most_bytes)) == [item for stream in streams for item in stream]


def test_endless_streams_run_only_a_little_ahead_and_stop_when_abandoned():
    counters = [itertools.count() for _ in range(10)]
    streams = [([np.full(1_000_000, n, np.uint8)] for n in counter) for counter in counters]
    items = prefetch(streams, threads=2, most_bytes=5_000_000)
    assert next(items)[0][0] == 0
    time.sleep(0.05)
    items.close()
    assert sum(map(next, counters)) < 12


def test_a_producers_error_reaches_the_consumer():
    with pytest.raises(ZeroDivisionError):
        list(prefetch([(1 / n for n in (1, 0)), itertools.count()], threads=2))


def test_every_thread_decodes_a_whole_clip_while_the_consumer_waits_for_the_first():
    frame, all_done = np.zeros((3, 224, 224), np.uint8), threading.Barrier(16, timeout=20)

    def thirty_seconds():
        yield from [[frame]] * 45
        all_done.wait()

    assert sum(1 for _ in prefetch((thirty_seconds() for _ in range(16)), threads=16)) == 16 * 45
