"""How long the annotations of large data sets take to load, against only parsing the same files with `json`.

The files are synthetic, with the sizes and layouts of VATEX and ActivityNet Captions. Times are CPU seconds.

    python benchmarks/annotations.py
"""

import json
import random
import string
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from avcap.datasets.load import load_dataset
from avcap.settings.dataset import DatasetSettings

generator = random.Random(0)
WORDS = ["".join(generator.choices(string.ascii_lowercase, k=5)) for _ in range(5000)]


def youtube_id() -> str:
    return "".join(generator.choices(string.ascii_letters, k=11))


def sentences(count: int) -> list[str]:
    return [" ".join(generator.choices(WORDS, k=15)) for _ in range(count)]


def vatex(clips: int) -> object:
    return [
        {"videoID": f"{youtube_id()}_000010_000020", "enCap": sentences(10), "chCap": sentences(10)}
        for _ in range(clips)
    ]


def activitynet(videos: int) -> object:
    spans = [[0.83, 19.86], [17.37, 60.81], [56.26, 79.42], [79.42, 82.73]]
    return {
        f"v_{youtube_id()}": {"duration": 82.73, "timestamps": spans, "sentences": sentences(4)} for _ in range(videos)
    }


def measure(name: str, make: Callable[[int], object], sizes: dict[str, int], folder: Path) -> None:
    paths = [folder / f"{name}_{split}.json" for split in sizes]
    for path, size in zip(paths, sizes.values(), strict=True):
        path.write_text(json.dumps(make(size)))
    start = time.process_time()
    for path in paths:
        json.loads(path.read_text())
    parsed = time.process_time()
    clips = load_dataset(DatasetSettings(captions=paths)).clips
    seconds, peer = time.process_time() - parsed, parsed - start
    print(f"{name}: {len(clips):,} clips in {seconds:.1f} s, {seconds / peer:.0f} times json.loads ({peer:.2f} s)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        measure("vatex", vatex, {"train": 25_991, "val": 3000, "test": 6000}, Path(folder))
        measure("activitynet", activitynet, {"train": 10_009, "val": 4917, "test": 4885}, Path(folder))
