"""How good and how specific tables of captions are, on the clips of msrvtt-mini that all of them cover.

python benchmarks/caption_quality.py DATA/msrvtt-mini test first.jsonl second.jsonl

CIDEr rewards vague captions. So each caption also searches the split's clips with X-CLIP, and should find its own.
"""

import argparse
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from avcap.encoders.text_encoders import clip_tower
from avcap.encoders.xclip import XClip
from avcap.formats.captions import read_captions
from avcap.formats.outputs import read_output
from avcap.metrics.scorer import Scorer
from avcap.retrieval.dual_encoders import tower_folder
from avcap.settings.hardware import Hardware


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("split")
    parser.add_argument("tables", type=Path, nargs="+")
    given = parser.parse_args()

    clips = pd.read_csv(given.data / "clips.csv").query("split == @given.split").id.tolist()
    references, tables = read_captions(given.data / "captions.csv"), {path: read_output(path) for path in given.tables}
    scorer = Scorer({clip_id: references[clip_id] for clip_id in clips}, ["cider"])
    covered = np.flatnonzero([all(clip_id in table for table in tables.values()) for clip_id in clips])
    with h5py.File(given.data / "features/xclip.h5") as stored:
        videos = np.concatenate([stored[clip_id][:] for clip_id in clips], dtype=np.float32)
    videos /= np.linalg.norm(videos, axis=1, keepdims=True)
    embed = clip_tower(tower_folder(XClip(model="xclip").weights, XClip), Hardware().start())

    rows = {}
    for path, table in tables.items():
        captions = [table[clips[index]] for index in covered]
        similarities = embed(captions) @ videos.T
        ranks = (similarities >= similarities[np.arange(len(covered)), covered, None]).sum(1)
        rows[path.name] = {
            "clips": len(covered),
            "words": np.mean([len(caption.split()) for caption in captions]),
            "CIDEr": scorer.sentences([clips[index] for index in covered], captions)["cider"].mean(),
            "recall@1": np.mean(ranks == 1),
            "recall@5": np.mean(ranks <= 5),
            "mean reciprocal rank": np.mean(1 / ranks),
        }
    print(pd.DataFrame(rows).round(3).to_string())


if __name__ == "__main__":
    main()
