"""Saving and loading a retrieval memory. Its folder holds everything needed to caption a new video."""

import json
from pathlib import Path

import torch
from safetensors.torch import load_file, save

from avcap.core.atomic import atomic_path, staged, write_text
from avcap.core.errors import UserError
from avcap.core.settings import validated
from avcap.metrics.cider import Idf
from avcap.models.trained_model import DESCRIPTION as TRAINED
from avcap.retrieval.memory import Index, Memory
from avcap.settings.texts import MemorySettings

FORMAT_VERSION = 2
VECTORS, DESCRIPTION = "memory.safetensors", "memory.json"


def check_room_for_memory(folder: Path, overwrite: bool) -> None:
    """Call this before the slow work, so that an unusable output folder is reported at once."""
    if (folder / DESCRIPTION).exists():
        if not overwrite:
            raise UserError(f"{folder} holds a memory already. Add --overwrite, or change -o.")
    elif (folder / TRAINED).exists() or (folder / "config.json").exists():
        raise UserError(f"{folder} holds another kind of model. Change -o.")
    with atomic_path(folder / ".writable") as temporary:
        temporary.touch()
    (folder / ".writable").unlink()


def save_memory(memory: Memory, folder: Path) -> None:
    recurring = memory.idf.frequencies > 1  # an n-gram that is not listed counts as seen once
    tensors = {
        f"idf.{name}": torch.from_numpy(getattr(memory.idf, name)[recurring]) for name in ("keys", "frequencies")
    }
    for k, space in enumerate(memory.spaces):
        tensors |= {f"groups.{k}": space.groups, f"usual.{k}": space.usual, f"biases.{k}": space.biases}
    description = {
        "format_version": FORMAT_VERSION,
        "inputs": [{"name": space.name, "features": space.features} for space in memory.spaces],
        "memory": memory.settings.model_dump(),
        "idf_clips": memory.idf.clips,
        "groups": memory.groups,
    }
    with staged(folder) as new:
        with atomic_path(new / VECTORS) as temporary:
            temporary.write_bytes(save(tensors))
        write_text(new / DESCRIPTION, json.dumps(description) + "\n")


def load_memory(folder: Path) -> Memory:
    description = json.loads((folder / DESCRIPTION).read_bytes())
    if description["format_version"] > FORMAT_VERSION:
        raise UserError(f"{folder} was written by a newer avcap. Upgrade avcap to read it.")
    tensors, groups = load_file(folder / VECTORS), description["groups"]
    if description["format_version"] == 1:
        tensors |= {f"biases.{k}": torch.zeros(len(groups)) for k in range(len(description["inputs"]))}
    spaces = [
        Index(entry["name"], entry["features"], *(tensors[f"{part}.{k}"] for part in ("groups", "usual", "biases")))
        for k, entry in enumerate(description["inputs"])
    ]
    if not all(isinstance(group, list) and group and all(isinstance(x, str) for x in group) for group in groups):
        raise ValueError("its groups are not lists of captions")
    if not spaces or any(
        (x.groups.shape, x.biases.shape) != ((len(groups), len(x.usual)), (len(groups),)) for x in spaces
    ):
        raise ValueError("its vectors do not match its captions")
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ValueError("its vectors are not all finite")
    idf = Idf(tensors["idf.keys"].numpy(), tensors["idf.frequencies"].numpy(), int(description["idf_clips"]))
    return Memory(groups, spaces, idf, validated(MemorySettings, description["memory"]))
