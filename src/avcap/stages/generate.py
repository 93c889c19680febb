"""The generation stage."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from avcap.core.atomic import write_text
from avcap.core.progress import track
from avcap.formats.outputs import write_captions, write_nbest
from avcap.media.lengths import read_lengths
from avcap.models.trained_model import SEARCH, TrainedModel
from avcap.search.explain import modality_attention
from avcap.search.generate import generate
from avcap.settings.captioner import SearchSettings
from avcap.settings.hardware import Hardware
from avcap.stages.coverage import read_selection
from avcap.stages.stored_features import load_features


def write_lists(
    outputs: Mapping[str, tuple[Path, Path, Path]],
    model: Path,
    selection: Path,
    shards: Sequence[Path],
    probes: tuple[Sequence[Path], Sequence[Path]],
    settings: SearchSettings,
    hardware: Hardware,
) -> None:
    """For each split: the n-best lists, the best captions, and what each of their words attended to."""
    runtime = hardware.start()
    system, clips = TrainedModel.load(model, runtime.device), read_selection(selection)
    for split, (nbest, captions, attention) in outputs.items():
        stored, _ = load_features(shards, len(system.inputs), clips[split])
        features = {clip_id: system.captioner.reduce(own) for clip_id, own in stored.items()}
        lists = dict(track(generate(system, features, settings, runtime), len(features), f"{model.name}, {split}"))
        best = {clip_id: found[0].caption for clip_id, found in lists.items()}
        write_nbest(nbest, lists.items())
        write_captions(captions, best.items())
        explained = modality_attention(system, features, best, runtime, read_lengths(*probes, list(best)))
        write_text(attention, "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in explained))
    write_text(model / SEARCH, settings.model_dump_json() + "\n")
