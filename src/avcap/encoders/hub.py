"""Weights from the Hugging Face hub."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from avcap.core.errors import UserError

if TYPE_CHECKING:
    from torch import Tensor

WEIGHTS, SHARD_INDEX = "model.safetensors", "model.safetensors.index.json"
# Revisions of the default weights. Stored features omit them, so changing one needs a new encoder `version`.
PINNED = {
    "timm/vgg16.tv_in1k": "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    "microsoft/xclip-base-patch32": "a2e27a78a2b5d802e894b8a1ef14f3a8ce490963",
    "google/siglip2-base-patch16-224": "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "HuggingFaceTB/SmolVLM2-256M-Video-Instruct": "9cda5c165b28c68a52e9bb542d2b89f0f6963709",
    "HuggingFaceTB/SmolVLM2-500M-Video-Instruct": "4cde9d208e19519c36917aa170fffc7e381aa0ad",
}


def hub_folder(name: str, *files: str) -> Path:
    """The local folder with these files of a model, which are downloaded unless they are cached.

    `name` is a local folder, a hub name, or a hub name and a revision, as ORG/NAME@REVISION.
    """
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if Path(name).is_dir():
        if missing := [file for file in files if not (Path(name) / file).is_file()]:
            raise UserError(f"The model folder {name} lacks {', '.join(missing)}.")
        return Path(name)
    repository, _, given = name.partition("@")

    def fetched(file: str, revision: str | None) -> Path:
        cached = try_to_load_from_cache(repository, file, revision=revision)
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, file, revision=revision))

    try:
        # The cache folder is named after its commit. Request that commit, so that all files come from one revision.
        folder = fetched("config.json", given or PINNED.get(repository)).parent
        for file in files:
            fetched(file, folder.name)
    except Exception as error:  # the hub's errors share no base class
        raise UserError(
            f"Cannot get the weights {name!r}: {str(error).strip().splitlines()[0]} "
            f"Check the name at https://huggingface.co/{repository}, run the `fetch` target where there is a network, "
            f"or set the encoder's `weights` to a folder with {', '.join(files)}."
        ) from error
    return folder


def revision_of(name: str) -> str:
    """The commit that a hub name resolves to. Empty if it is unavailable; fetching the weights reports why."""
    with suppress(UserError):
        return PINNED.get(name) or hub_folder(name).name
    return ""


def config_of(name: str, *types: str) -> dict[str, Any]:
    """A transformers model's config.json. If `types` are given, it must be of one of them."""
    config = read_json(hub_folder(name, "config.json") / "config.json")
    if types and config.get("model_type") not in types:
        raise UserError(f"{name} is a model of the type {config.get('model_type')!r}, and not {types[0]!r}.")
    return config


def first_file(name: str, files: Sequence[str]) -> Path:
    """The first of `files` that the model has. Files that are already on disk are preferred."""
    folder = hub_folder(name, "config.json")
    failures = []
    for file in sorted(files, key=lambda file: not (folder / file).is_file()):
        try:
            return hub_folder(name, file) / file
        except UserError as error:
            failures.append(error)
    raise failures[0]


def model_folder(name: str, *files: str) -> Path:
    """The folder with a transformers model's config.json, these files, and its safetensors, whole or in shards."""
    try:
        folder = first_file(name, (WEIGHTS, SHARD_INDEX)).parent
    except UserError as error:
        raise UserError(f"{error} Only safetensors weights are read.") from error
    return hub_folder(name, "config.json", *files, *_weight_files(folder))


def _weight_files(folder: Path) -> list[str]:
    if (folder / WEIGHTS).is_file():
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
    """A function that reads one of a model's tensors by name. The other tensors are never loaded."""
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


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Silence transformers, which warns about published configs in ways that users cannot act on."""
    from transformers.utils import logging

    verbosity, shows_progress = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if shows_progress:
            logging.enable_progress_bar()
