"""How many of 16 decoding threads are busy when the consumer takes no time, as a fast GPU nearly does.

A decoder here sleeps for each window, so the count does not depend on the machine's cores.
"""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Measured, Row

from avcap.core.prefetch import prefetch
from avcap.encoders.catalog import make_encoder
from avcap.media.frames import FPS

THREADS, LEAST_BUSY = 16, 12
SECONDS_PER_SECOND = 0.005  # of decoding, for each second of video
FRAME_SIDES = {"vgg16": 224, "c3d": 112}


def compare(data: Path, scale: int, device: str) -> Iterator[Row]:
    for name, side in FRAME_SIDES.items():
        encoder = make_encoder(name, {})
        window = [np.zeros((3, side, side), np.uint8)] * encoder.frames_per_window
        for seconds in (15, 30, 120):
            clips, busy = 8 * THREADS * scale, []
            start = time.perf_counter()
            for _ in prefetch((decode(window, encoder.stride / FPS, seconds, busy) for _ in range(clips)), THREADS):
                pass
            elapsed = time.perf_counter() - start
            count = sum(busy) / elapsed
            target = f"{LEAST_BUSY} busy" + (", missed" if count < LEAST_BUSY else "")
            job = f"decoding {seconds} s clips for {name}"
            yield Row(job, clips, "clips", Measured(elapsed), target=target, note=f"{count:.1f} of {THREADS} are busy")


def decode(window: list[np.ndarray], stride: float, seconds: int, busy: list[float]) -> Iterator[list[np.ndarray]]:
    for _ in range(round(seconds / stride)):
        start = time.perf_counter()
        time.sleep(stride * SECONDS_PER_SECOND)
        busy.append(time.perf_counter() - start)
        yield window
