"""Trainable linear layers, whose forward and backward passes use the runtime's matrix products."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from avcap.kernels.probe import float_products
from avcap.kernels.products import PLAIN, Products

FINE, COARSE = 8, 32  # row multiples for `pad_rows`

_products: ContextVar[Products | None] = ContextVar("products", default=None)
_prepared: ContextVar[dict[Tensor, Any] | None] = ContextVar("prepared", default=None)


class Linear(nn.Linear):
    def forward(self, values: Tensor) -> Tensor:
        return linear(values, self.weight, self.bias)


def linear(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    dtype = working_dtype(values)
    values, bias = values.to(dtype), None if bias is None else bias.to(dtype)
    products = products_for(values)
    if _prepared.get() is not None:
        return products.linear(values, prepared(products, weight, dtype), bias)
    if products is PLAIN:
        return products.linear(values, weight.to(dtype), bias)
    return _Product.apply(values, weight.to(dtype), bias, products)


@contextmanager
def _setting(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


multiplying_with = partial(_setting, _products)


def products_for(values: Tensor) -> Products:
    """The products chosen by the enclosing `multiplying_with`. Outside one, floating-point products."""
    return (_products.get() or float_products(values.dtype)) if values.is_cpu else PLAIN


def prepared(products: Products, weight: Tensor, dtype: torch.dtype) -> Any:
    """`products.prepare(weight)`, cached inside `fixed_weights`."""
    cache = _prepared.get()
    if cache is None:
        return products.prepare(weight.to(dtype))
    if weight not in cache:
        cache[weight] = products.prepare(weight.to(dtype))
    return cache[weight]


@contextmanager
def fixed_weights(cache: dict[Tensor, Any]) -> Iterator[None]:
    """Inference mode, in which each weight is cast and packed only once, and then kept in `cache`."""
    with _setting(_prepared, cache), torch.inference_mode():
        yield


def pad_rows(rows: Tensor, step: int) -> Tensor:
    """Append zero rows up to a multiple of `step`, because oneDNN compiles a kernel for every new shape."""
    return torch.cat([rows, rows.new_zeros(extra, *rows.shape[1:])]) if (extra := -len(rows) % step) else rows


def working_dtype(values: Tensor) -> torch.dtype:
    kind = values.device.type
    return torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else values.dtype


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, weight: Tensor, bias: Tensor | None, products: Products) -> Tensor:
        ctx.save_for_backward(values, weight)
        ctx.products = products
        return products.linear(values, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (values, weight), (needs_values, _, needs_bias, _) = ctx.saved_tensors, ctx.needs_input_grad
        rows, products = gradient.reshape(-1, len(weight)), ctx.products
        return (
            products.linear(rows, weight.T).view(values.shape) if needs_values else None,
            products.weight_gradient(rows, values.reshape(len(rows), -1)),
            rows.sum(0) if needs_bias else None,
            None,
        )
