"""Linear layers that learn, with the runtime's products in both directions."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn

from avcap.kernels.probe import float_products
from avcap.kernels.products import PLAIN, Products

FINE, COARSE = 8, 32  # steps for `rounded`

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
def multiplying_with(products: Products) -> Iterator[None]:
    token = _products.set(products)
    try:
        yield
    finally:
        _products.reset(token)


def products_for(values: Tensor) -> Products:
    """Those of the enclosing `multiplying_with`, or else exact ones."""
    return (_products.get() or float_products(values.dtype)) if values.is_cpu else PLAIN


def prepared(products: Products, weight: Tensor, dtype: torch.dtype) -> Any:
    """`products.prepare`, which inside `fixed_weights` is done once for each weight."""
    known = _prepared.get()
    if known is None:
        return products.prepare(weight.to(dtype))
    if weight not in known:
        known[weight] = products.prepare(weight.to(dtype))
    return known[weight]


@contextmanager
def fixed_weights(known: dict[Tensor, Any]) -> Iterator[None]:
    """While nothing is learnt, each weight is cast and laid out only once, and then kept in `known`."""
    token = _prepared.set(known)
    try:
        with torch.inference_mode():
            yield
    finally:
        _prepared.reset(token)


def rounded(rows: Tensor, step: int) -> Tensor:
    """With zeros up to a multiple of `step` rows, since oneDNN compiles a kernel for each shape that is new."""
    return torch.cat([rows, rows.new_zeros(extra, *rows.shape[1:])]) if (extra := -len(rows) % step) else rows


def working_dtype(values: Tensor) -> torch.dtype:
    kind = values.device.type
    return torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else values.dtype


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, weight: Tensor, bias: Tensor | None, products: Products) -> Tensor:
        context.save_for_backward(values, weight)
        context.products = products
        return products.linear(values, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (values, weight), (of_values, _, of_bias, _) = context.saved_tensors, context.needs_input_grad
        rows, products = gradient.reshape(-1, len(weight)), context.products
        return (
            products.linear(rows, weight.T).view(values.shape) if of_values else None,
            products.weight_gradient(rows, values.reshape(len(rows), -1)),
            rows.sum(0) if of_bias else None,
            None,
        )
