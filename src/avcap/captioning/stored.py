"""Opening a model's folder. It may come from anyone, so nothing in it is taken on trust."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from avcap.core.errors import UserError
from avcap.encoders.base import AudioEncoder, VisualEncoder
from avcap.encoders.catalog import encoder_from_features
from avcap.models.batch import ClipFeatures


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
