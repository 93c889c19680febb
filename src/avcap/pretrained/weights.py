"""Finding and downloading a pretrained captioner's files. Planning imports this module, so it must not import torch."""

from functools import cache
from pathlib import Path
from typing import Any

from avcap.core.errors import UserError
from avcap.encoders.hub import SHARD_INDEX, WEIGHTS, config_of, first_file, hub_folder, model_folder, read_json
from avcap.formats.model_folder import reading

DEFAULT_WEIGHTS = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
RERANKER_WEIGHTS = "google/siglip2-base-patch16-224"
SMOLVLM_FILES = ("generation_config.json", "tokenizer.json", "tokenizer_config.json")
# Transformers reads a .bin file as tensors alone, and runs no code from it.
WEIGHT_FILES = (WEIGHTS, SHARD_INDEX, "pytorch_model.bin", "pytorch_model.bin.index.json")
PROCESSOR_FILES = ["*.json", "*.jinja", "*.model", "*.txt"]  # their names differ from one model to the next


def is_smolvlm(name: str) -> bool:
    return config_of(name).get("model_type") == "smolvlm"


def smolvlm_side(name: str) -> int | None:
    """The side, in pixels, of the squares that a SmolVLM2 model sees. None for any other model."""
    with reading(Path(name), "config.json"):
        return int(config_of(name)["vision_config"]["image_size"]) if is_smolvlm(name) else None


def reranker_folder(name: str) -> Path:
    return model_folder(name, "preprocessor_config.json", "tokenizer.json")


def captioner_folder(name: str) -> Path:
    """The folder with all of a model's files. What is not an image-to-text model is refused before its download."""
    if is_smolvlm(name):
        return model_folder(name, *SMOLVLM_FILES)
    from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

    if (kind := str(config_of(name).get("model_type"))) not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
        raise UserError(
            f"{name} is a model of the type {kind!r}, which the installed transformers does not list as an "
            "image-to-text model. If it is new, upgrade transformers. If it comes with its own code, use --server."
        )
    weights = first_file(name, WEIGHT_FILES)
    if weights.suffix == ".json":
        with reading(weights.parent, weights.name):
            hub_folder(name, *{Path(shard).name for shard in read_json(weights)["weight_map"].values()})
    if not Path(name).is_dir():
        _download_processor(name.partition("@")[0], revision=weights.parent.name)
    return weights.parent


@cache
def _download_processor(repository: str, revision: str) -> None:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import tqdm

    class Silent(tqdm):  # the bar would appear in each run, even with nothing to download
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": True})

    try:
        snapshot_download(repository, revision=revision, allow_patterns=PROCESSOR_FILES, tqdm_class=Silent)
    except Exception as error:  # the hub's errors share no base class
        raise UserError(f"Cannot get the model {repository!r}: {str(error).strip().splitlines()[0]}") from error
