"""A linear layer's product, on tensors."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numba import types
from torch import Tensor

from avcap.kernels.int16.multiply import BLOCK, multiply_block, workspace
from avcap.kernels.int16.quantise import PANEL, count_pairs, fill_panels, fill_rows
from avcap.kernels.int16.simd import LANES, Matrix, Row, compiled, exp, inlined, load_first, maximum, store_first
from avcap.kernels.int16.tile import ROWS
from avcap.kernels.threads import in_parallel

ACTIVATIONS = ("none", "relu", "silu", "gelu_pytorch_tanh")
NONE, RELU, SILU, GELU = range(4)
# Less work than this is not worth another thread.
VALUES_PER_THREAD, PRODUCTS_PER_THREAD = 1 << 17, 1 << 23
_NO_BIAS, _NO_RESIDUAL = np.zeros(0, np.float32), np.zeros((0, 0), np.float32)


class Panels(NamedTuple):
    """A weight matrix, rounded and laid out for `linear`."""

    pairs: np.ndarray
    scales: np.ndarray
    shape: torch.Size


def in_panels(weight: Tensor) -> Panels:
    values, is_transposed = _matrix(weight)
    # Torch aligns its memory to cache lines, and numpy does not.
    pairs = torch.empty(-(-len(weight) // PANEL), count_pairs(weight.shape[1]), PANEL, dtype=torch.int32).numpy()
    scales = np.zeros(len(pairs) * PANEL, np.float32)

    def fill(rows: slice) -> None:
        _fill(
            values[:, rows] if is_transposed else values[rows],
            is_transposed,
            pairs[_panels(rows)],
            scales[rows.start :],
        )

    in_parallel(fill, len(weight), PANEL, most=values.size // VALUES_PER_THREAD)
    return Panels(pairs, scales, weight.shape)


def linear(x: Tensor, weight: Panels, bias: Tensor | None, activation: str, residual: Tensor | None) -> Tensor:
    """residual + activation(x @ weight.T + bias). No row's result depends on another row, or on the threads."""
    columns, width = weight.shape
    if x.shape[-1] != width:
        raise ValueError(f"a layer that reads {width} values was given {x.shape[-1]}")
    result = torch.empty(*x.shape[:-1], columns, dtype=torch.float32)
    (values, is_transposed), out = _matrix(x.reshape(-1, width)), result.numpy().reshape(-1, columns)
    shift = _NO_BIAS if bias is None else bias.detach().contiguous().numpy().reshape(columns)
    addend = _NO_RESIDUAL if residual is None else residual.detach().contiguous().numpy().reshape(out.shape)
    kind = ACTIVATIONS.index(activation)

    def of_rows(rows: slice) -> None:
        own = values[:, rows] if is_transposed else values[rows]
        _linear(own, is_transposed, weight.pairs, weight.scales, shift, kind, addend[rows], out[rows])

    def of_columns(some: slice) -> None:
        panels, scales = weight.pairs[_panels(some)], weight.scales[some.start :]
        _linear(values, is_transposed, panels, scales, shift[some], kind, addend[:, some], out[:, some])

    most = (len(out) + 2 * ROWS) * width * columns // PRODUCTS_PER_THREAD  # even one row reads all the weights
    if 4 * len(out) > columns:  # each thread then rounds only its own rows
        in_parallel(of_rows, len(out), ROWS, most)
    else:
        in_parallel(of_columns, columns, PANEL, most)
    return result


def _panels(rows: slice) -> slice:
    return slice(rows.start // PANEL, -(-rows.stop // PANEL))


def _matrix(x: Tensor) -> tuple[np.ndarray, bool]:
    """An array with contiguous rows, and whether it is the transpose of `x`."""
    x = x.detach()
    if x.stride(1) != 1 and x.stride(0) == 1:
        return x.numpy().T, True
    return (x if x.stride(1) == 1 else x.contiguous()).numpy(), False


@compiled(Matrix, types.boolean, types.int32[:, :, ::1], Row)
def _fill(x: np.ndarray, is_transposed: bool, panels: np.ndarray, scales: np.ndarray) -> None:
    fill_panels(x, is_transposed, panels, scales)


@inlined
def _activated(x: Any, kind: int) -> Any:
    if kind == RELU:
        return maximum(0, x)
    if kind == SILU:
        return x / (1 + exp(0 - x))
    if kind == GELU:  # x (1 + tanh(u)) / 2 is x sigmoid(2 u)
        return x / (1 + exp(x * (-1.5957691216 - 0.0713548163 * x * x)))
    return x


@compiled(Matrix, types.boolean, types.int32[:, :, ::1], Row, Row, types.intp, Matrix, Matrix)
def _linear(
    x: np.ndarray,
    is_transposed: bool,
    panels: np.ndarray,
    scales: np.ndarray,
    bias: np.ndarray,
    activation: int,
    residual: np.ndarray,
    out: np.ndarray,
) -> None:
    """An empty `bias` or `residual` adds nothing."""
    pairs, row_scales = workspace(panels.shape[1])
    rows, columns = out.shape
    for first in range(0, rows, BLOCK):
        count = min(BLOCK, rows - first)
        fill_rows(x, is_transposed, first, count, pairs, row_scales)
        multiply_block(pairs, row_scales, panels, scales, bias, out[first : first + count])
        if residual.size or activation != NONE:
            for row in range(first, first + count):
                for k in range(0, columns, LANES):
                    left = columns - k
                    y = _activated(load_first(out, (row, k), left), activation)
                    store_first(out, (row, k), y + load_first(residual, (row, k), left) if residual.size else y, left)
