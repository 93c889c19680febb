"""`avcap find` on msrvtt-mini's test clips, against SigLIP 2 in transformers. Scale 10 takes all 200."""

import csv
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import av
from harness import AVCAP, Row, command, isolated

import avcap
from avcap.finding.settings import FindSettings
from avcap.formats.captions import read_captions

NEEDS_HUB = True
CLIPS, QUERY = 20, "a dog runs on the beach"
WEIGHTS = FindSettings().weights
PLAIN_QUERY = """
import sys, torch
from transformers import AutoTokenizer, SiglipTextModel
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
tokens = tokenizer(sys.argv[2], padding="max_length", max_length=64, return_tensors="pt")
with torch.inference_mode():
    SiglipTextModel.from_pretrained(sys.argv[1])(tokens.input_ids)
"""


def compare(data: Path, scale: int, device: str) -> Iterator[Row]:
    with (data / "msrvtt-mini/clips.csv").open(encoding="utf-8") as table:
        videos = [data / "msrvtt-mini" / row["path"] for row in csv.DictReader(table) if row["split"] == "test"]
    videos = videos[: CLIPS * scale]
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, AVCAP_CACHE=cache):
        first, second = (command(*AVCAP, "find", QUERY, *videos, "--device", device) for _ in range(2))
        found = recall(videos, read_captions(data / "msrvtt-mini/captions.csv"))
    note = "each clip's first caption finds it " + ", ".join(f"in the top {k}: {own:.1%}" for k, own in found.items())
    yield Row("a first search", len(videos), "clips", first, isolated(plain_index, videos, device), note=note)
    plain, note = command(sys.executable, "-c", PLAIN_QUERY, WEIGHTS, QUERY), "the baseline only encodes the query"
    yield Row("a second search", len(videos), "clips", second, plain, target=1, note=note, as_rate=False)


def recall(videos: list[Path], captions: dict[str, list[str]]) -> dict[int, float]:
    results = {video.stem: avcap.find(captions[video.stem][0], videos).moments for video in videos}
    return {
        k: sum(clip_id in [moment.id for moment in own[:k]] for clip_id, own in results.items()) / len(videos)
        for k in (1, 5, 10)
    }


def plain_index(videos: list[Path], device: str) -> None:
    """The same frames' embeddings, with no scenes and no speech."""
    import torch
    from transformers import AutoImageProcessor, SiglipVisionModel

    processor, network = AutoImageProcessor.from_pretrained(WEIGHTS), SiglipVisionModel.from_pretrained(WEIGHTS)
    network.to(device)
    for video in videos:
        frames = []
        with av.open(str(video)) as container:
            for frame in container.decode(video=0):
                if frame.time >= 1 + 2 * len(frames):
                    frames.append(frame.to_image())
        with torch.inference_mode():
            network(**processor(frames, return_tensors="pt").to(device)).pooler_output.cpu()
