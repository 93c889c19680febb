"""Opening a model's folder. It may come from anyone, so nothing in it is taken on trust."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from avcap.encoders.base import AudioEncoder, VisualEncoder
from avcap.encoders.catalog import encoder_from_features
from avcap.errors import UserError
from avcap.kernels.memory import is_out_of_memory
from avcap.models.batch import ClipFeatures

MALFORMED = (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError, SafetensorError)


@contextmanager
def reading(folder: Path, description: str) -> Iterator[None]:
    try:
        yield
    except MALFORMED as error:
        if is_out_of_memory(error):
            raise
        cause = f"{description} lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise UserError(f"The model in {folder} is damaged or incomplete: {cause[:200]}") from error


def stored_encoder(folder: Path, features: Mapping[str, Any], trust_code: bool) -> VisualEncoder | AudioEncoder:
    name = str(features["model"])
    if ":" in name and not trust_code:
        raise UserError(
            f"The model in {folder} needs the encoder {name!r}, and importing that runs Python code. "
            "If you trust it, add --trust-code."
        )
    try:
        encoder = encoder_from_features(features)
    except UserError as error:
        raise UserError(f"The model in {folder} cannot be used. {error}") from error
    if features["version"] != encoder.version:
        raise UserError(
            f"The model in {folder} learnt from version {features['version']} of {name!r}, and version "
            f"{encoder.version} gives other vectors. Train it again, or use the release that trained it."
        )
    return encoder


def fitting(folder: Path, features: ClipFeatures, widths: Sequence[tuple[str, int]]) -> ClipFeatures:
    for (name, width), vectors in zip(widths, features, strict=True):
        if vectors is not None and vectors.shape[1] != width:
            raise UserError(
                f"The model in {folder} reads {width} values a vector from {name!r}, which gives {vectors.shape[1]}."
            )
    return features
