"""The stage that builds a memory and asks it about the validation and test clips."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from avcap.core.progress import track
from avcap.encoders.catalog import with_revision
from avcap.formats.outputs import read_output, write_captions, write_nbest
from avcap.retrieval.folder import save_memory
from avcap.retrieval.memory import Index, Memory
from avcap.search.mbr import idf_of
from avcap.settings.hardware import Hardware
from avcap.settings.texts import MemorySettings
from avcap.stages.coverage import read_selection
from avcap.stages.stored_features import load_features
from avcap.stages.texts import read_texts


def write_memory(
    outputs: Mapping[str, tuple[Path, Path]],
    folder: Path,
    selection: Path,
    shards: Sequence[Path],
    texts: Path,
    vectors: Sequence[Path],
    settings: Mapping[str, Any],
    hardware: Hardware,
) -> None:
    """The memory goes to `folder`, and for each split, the n-best lists and the best captions to `outputs`."""
    runtime, clips = hardware.start(), read_selection(selection)
    features, _ = load_features(shards, len(vectors), [clip_id for split in clips.values() for clip_id in split])
    spaces = [
        Index.of(
            **with_revision(entry),
            groups=np.load(file),
            clips=[x for i in clips["train"] if (x := features[i][k]) is not None],
        )
        for k, (entry, file) in enumerate(zip(settings["inputs"], vectors, strict=True))
    ]
    memory = Memory(read_texts(texts)[1], spaces, idf_of(clips["train"].values()), MemorySettings(**settings["memory"]))
    save_memory(memory, folder)
    for split, (nbest, captions) in outputs.items():
        lists = memory.retrieve({i: features[i] for i in clips[split]}, runtime, hardware.threads)
        write_nbest(nbest, track(lists, len(clips[split]), f"{folder.name}, {split}"))
        write_captions(captions, read_output(nbest).items())
