"""Linear layers at the processor's full speed. torch leaves float32 to MKL, which on AMD has half of oneDNN's."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

USUAL_ROWS = 256
FINE, COARSE = 8, 32  # steps for `rounded`

_prepared: ContextVar[dict[Tensor, Tensor] | None] = ContextVar("prepared", default=None)


class Linear(nn.Linear):
    def forward(self, values: Tensor) -> Tensor:
        return linear(values, self.weight, self.bias)


def linear(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    dtype = working_dtype(values)
    values, bias = values.to(dtype), None if bias is None else bias.to(dtype)
    if _prepared.get() is not None:
        return product(values, laid_out(weight, dtype), bias)
    return (_Product.apply if _suits_onednn(values) else product)(values, weight.to(dtype), bias)


def laid_out(weight: Tensor, dtype: torch.dtype) -> Tensor:
    """A weight for several calls of `product`, in the order in which the processor will read it."""
    prepared = _prepared.get()
    if prepared is not None and weight in prepared:
        return prepared[weight]
    cast = weight.to(dtype)
    if _suits_onednn(cast):
        cast = torch.ops.mkldnn._reorder_linear_weight(cast.contiguous(), USUAL_ROWS)
    return cast if prepared is None else prepared.setdefault(weight, cast)


@contextmanager
def fixed_weights(prepared: dict[Tensor, Tensor]) -> Iterator[None]:
    """While nothing is learnt, each weight is cast and laid out only once, and then kept in `prepared`."""
    token = _prepared.set(prepared)
    try:
        with torch.inference_mode():
            yield
    finally:
        _prepared.reset(token)


def product(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """values @ weight.T + bias, all of one type. On a CPU it has no gradient."""
    if _suits_onednn(values):
        return torch.ops.mkldnn._linear_pointwise(values, weight, bias, "none", [], "")
    return nn.functional.linear(values, weight, bias)


def weight_gradient(gradient: Tensor, values: Tensor) -> Tensor:
    """gradient.T @ values. In bfloat16 torch's own product is oneDNN's too, and transposes as it goes."""
    return product(gradient.T, values.T) if values.dtype == torch.float32 else gradient.T @ values


def rounded(rows: Tensor, step: int) -> Tensor:
    """With zeros up to a multiple of `step` rows, since oneDNN compiles a kernel for each shape that is new."""
    return torch.cat([rows, rows.new_zeros(extra, *rows.shape[1:])]) if (extra := -len(rows) % step) else rows


def working_dtype(values: Tensor) -> torch.dtype:
    kind = values.device.type
    return torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else values.dtype


def _suits_onednn(values: Tensor) -> bool:
    return values.is_cpu and values.dtype in _onednn_types()


@cache
def _onednn_types() -> set[torch.dtype]:
    if not (torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")):
        return set()
    return {torch.float32, torch.bfloat16} if torch.ops.mkldnn._is_mkldnn_bf16_supported() else {torch.float32}


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(values, weight)
        return product(values, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (values, weight), (of_values, _, of_bias) = context.saved_tensors, context.needs_input_grad
        rows = gradient.reshape(-1, len(weight))
        return (
            product(rows, weight.T).view(values.shape) if of_values else None,
            weight_gradient(rows, values.reshape(len(rows), -1)),
            rows.sum(0) if of_bias else None,
        )
