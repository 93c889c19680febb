"""Weights from the Hugging Face hub."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from avcap.errors import UserError

if TYPE_CHECKING:
    from torch import Tensor

WEIGHTS, SHARD_INDEX = "model.safetensors", "model.safetensors.index.json"


def hub_folder(name: str, *files: str) -> Path:
    """The folder that holds these files of a model. `name` may be such a folder. Cached files need no network."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if Path(name).is_dir():
        if missing := [file for file in files if not (Path(name) / file).is_file()]:
            raise UserError(f"The model folder {name} lacks {', '.join(missing)}.")
        return Path(name)
    try:
        cached = [try_to_load_from_cache(name, file) for file in files]
        if not all(isinstance(path, str) for path in cached):
            cached = [hf_hub_download(name, file) for file in files]
    except Exception as error:  # the hub's errors share no base class
        raise UserError(
            f"Cannot get the weights {name!r}: {str(error).strip().splitlines()[0]} "
            f"Check the name at https://huggingface.co/{name}, run the `fetch` target where there is a network, "
            f"or set the encoder's `weights` to a folder with {', '.join(files)}."
        ) from error
    return Path(str(cached[0])).parent


def model_folder(name: str, *files: str) -> Path:
    """The folder with a transformers model's config.json, these files, and its safetensors, whole or in shards."""
    folder = hub_folder(name, "config.json", *files)
    if not (folder / SHARD_INDEX).is_file():
        try:
            return hub_folder(name, WEIGHTS)
        except UserError as lacking:
            try:
                folder = hub_folder(name, SHARD_INDEX)
            except UserError:
                raise UserError(f"{lacking} Only safetensors weights are read.") from lacking
    return hub_folder(name, *_weight_files(folder))


def _weight_files(folder: Path) -> list[str]:
    if not (folder / SHARD_INDEX).is_file():
        return [WEIGHTS]
    return sorted({Path(file).name for file in read_json(folder / SHARD_INDEX)["weight_map"].values()})


def read_json(path: Path) -> dict[str, Any]:
    try:
        found = json.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read {path}: {error}") from error
    if not isinstance(found, dict):
        raise UserError(f"Cannot read {path}: it does not hold a JSON object.")
    return found


def tensor_reader(folder: Path, optional_prefix: str = "") -> Callable[[str], "Tensor"]:
    """Gives a model's tensors by name, and reads only those asked for."""
    from safetensors import SafetensorError, safe_open

    try:
        files = [safe_open(folder / file, "pt") for file in _weight_files(folder)]
    except (OSError, SafetensorError) as error:
        raise UserError(f"Cannot use the weights in {folder}: {error}") from error
    places = {key.removeprefix(optional_prefix): (file, key) for file in files for key in file.keys()}  # noqa: SIM118

    def read(name: str) -> "Tensor":
        if name not in places:
            raise UserError(f"Cannot use the weights in {folder}: they have no {name}.")
        file, key = places[name]
        return file.get_tensor(key)

    return read
