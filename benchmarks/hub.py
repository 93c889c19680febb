"""Whisper and a model by its hub name, from the command line and from Python, at two sizes."""

import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from harness import AVCAP, Row, command, isolated, timed
from interfaces import CLIPS, GROWTH, growth

import avcap

NEEDS_HUB = True


def compare(data: Path, scale: int, device: str) -> Iterator[Row]:
    sizes = [list(islice(data.glob("grid/**/*.mp4"), CLIPS * scale * times)) for times in (1, GROWTH)]
    for encoder in ("whisper", "facebook/dinov2-small"):
        with tempfile.TemporaryDirectory() as name:
            calls = [isolated(call, own, encoder, Path(name, f"call{len(own)}.h5"), device) for own in sizes]
            options = ["--encoder", encoder, "--device", device, "-o"]
            commands = [command(*AVCAP, "features", *own, *options, Path(name, f"{len(own)}.h5")) for own in sizes]
        yield growth(f"`avcap features`, {encoder}", CLIPS * scale, "clips", *commands)
        yield growth(f"`avcap.features()`, {encoder}, warm", CLIPS * scale, "clips", *calls)


def call(videos: list[Path], encoder: str, output: Path, device: str) -> None:
    avcap.features(videos[:1], encoder, output.with_suffix(".warm"), device=device)
    with timed():
        avcap.features(videos, encoder, output, device=device)
