"""Dual encoders, whose features are aligned with a text tower's. Planning imports this, so it avoids torch."""

from pathlib import Path
from typing import TypeGuard

from avcap.core.errors import UserError
from avcap.encoders.base import Encoder
from avcap.encoders.hub import config_of, model_folder
from avcap.encoders.siglip2 import Siglip2
from avcap.encoders.xclip import XClip
from avcap.settings.texts import TextSettings

Aligned = Siglip2 | XClip


def is_aligned(encoder: Encoder) -> TypeGuard[Aligned]:
    return isinstance(encoder, Aligned)


def aligned(encoder: Encoder) -> Aligned:
    if not is_aligned(encoder):
        raise UserError(f"A memory compares clips with text, which {encoder.model} cannot do. Choose siglip2 or xclip.")
    return encoder


def is_estimated(encoder: Aligned, distinct_captions: int, settings: TextSettings) -> bool:
    return isinstance(encoder, Siglip2) and distinct_captions > settings.exact


def tower_folder(weights: str, kind: type[Aligned]) -> Path:
    config_of(weights, "siglip" if issubclass(kind, Siglip2) else "xclip")
    return model_folder(weights, "tokenizer.json")
