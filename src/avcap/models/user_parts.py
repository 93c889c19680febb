"""Building a user's own fusion or decoder, and checking that it keeps the contract in docs/extending.md."""

import inspect
from typing import Literal

import torch
from torch import Tensor, nn

from avcap.core.errors import UserError
from avcap.core.user_classes import import_class
from avcap.settings.captioner import ModelSettings


def build_part(what: Literal["fusion", "decoder"], widths: list[int], settings: ModelSettings) -> nn.Module:
    path = getattr(settings, what)
    kind = import_class(path, nn.Module, what)
    try:
        inspect.signature(kind).bind(widths, settings, **settings.options)
    except TypeError as error:
        raise UserError(
            f"The {what} {path} is made as {kind.__name__}(widths, settings, **model.options), which fails: {error}."
        ) from error
    return kind(list(widths), settings, **settings.options)


def check_shape(value: object, message: str, **sizes: int) -> None:
    shape = tuple(sizes.values())
    if not isinstance(value, Tensor) or value.shape != shape:
        found = tuple(value.shape) if isinstance(value, Tensor) else f"a {type(value).__name__}"
        raise UserError(f"{message} a tensor of shape ({', '.join(sizes)}), here {shape}, and not {found}.")


def check_same(found: Tensor, expected: Tensor, message: str) -> None:
    """The tolerance allows for a GPU's TF32."""
    if torch.dist(found, expected) > 3e-3 * expected.norm() + 1e-6:
        raise UserError(message)


def as_shares(weights: Tensor) -> Tensor | None:
    """The report shows each modality's share, but gates need not sum to 1. A single modality has nothing to show."""
    return nn.functional.normalize(weights.float().abs(), p=1, dim=-1) if weights.shape[-1] > 1 else None
