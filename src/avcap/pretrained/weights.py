"""Finding and downloading a pretrained captioner's files. Planning imports this module, so it must not import torch."""

from pathlib import Path

from avcap.core.errors import UserError
from avcap.encoders.hub import SHARD_INDEX, WEIGHTS, config_of, first_file, hub_folder, model_folder
from avcap.formats.model_folder import reading

DEFAULT_WEIGHTS = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
SMOLVLM_FILES = ("generation_config.json", "tokenizer.json", "tokenizer_config.json")
# The files that make up the weights, by the one that announces them. Transformers runs no code from a .bin file.
WEIGHT_FILES = {
    WEIGHTS: WEIGHTS,
    SHARD_INDEX: "model*-of-*.safetensors",
    "pytorch_model.bin": "pytorch_model.bin",
    "pytorch_model.bin.index.json": "pytorch_model-*-of-*.bin",
}


def is_smolvlm(name: str) -> bool:
    return config_of(name).get("model_type") == "smolvlm"


def smolvlm_side(name: str) -> int | None:
    """The side, in pixels, of the squares that a SmolVLM2 model sees. None for any other model."""
    with reading(Path(name), "config.json"):
        return int(config_of(name)["vision_config"]["image_size"]) if is_smolvlm(name) else None


def captioner_folder(name: str) -> Path:
    """The folder with all of a model's files. What is not an image-to-text model is refused before its download."""
    if is_smolvlm(name):
        return model_folder(name, *SMOLVLM_FILES)
    from huggingface_hub import snapshot_download
    from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

    if (kind := str(config_of(name).get("model_type"))) not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
        raise UserError(
            f"{name} is a model of the type {kind!r}, which the installed transformers does not list as an "
            "image-to-text model. If it is new, upgrade transformers. If it comes with its own code, use --server."
        )
    folder, weights = hub_folder(name), WEIGHT_FILES[first_file(name, list(WEIGHT_FILES)).name]
    if not Path(name).is_dir():
        patterns = [weights, "*.json", "*.jinja", "*.model", "*.txt"]
        try:
            snapshot_download(name.partition("@")[0], revision=folder.name, allow_patterns=patterns)
        except Exception as error:  # the hub's errors share no base class
            raise UserError(f"Cannot get the model {name!r}: {str(error).strip().splitlines()[0]}") from error
    return folder
