"""A linear layer in 16-bit integers, on torch tensors."""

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
# The least work that is worth another thread.
VALUES_PER_THREAD, PRODUCTS_PER_THREAD = 1 << 17, 1 << 23
_NO_BIAS, _NO_RESIDUAL = np.zeros(0, np.float32), np.zeros((0, 0), np.float32)


class Panels(NamedTuple):
    """A quantised weight matrix, in the panel layout that quantise.py describes."""

    pairs: np.ndarray
    scales: np.ndarray
    shape: torch.Size


def in_panels(weight: Tensor) -> Panels:
    values, is_transposed = _matrix(weight)
    # Torch aligns its memory to cache lines, and numpy does not.
    pairs = torch.empty(-(-len(weight) // PANEL), count_pairs(weight.shape[1]), PANEL, dtype=torch.int32).numpy()
    scales = np.zeros(len(pairs) * PANEL, np.float32)

    def fill(rows: slice) -> None:
        part = values[:, rows] if is_transposed else values[rows]
        _fill(part, is_transposed, pairs[_panels(rows)], scales[rows.start :])

    in_parallel(fill, len(weight), PANEL, max_parts=values.size // VALUES_PER_THREAD)
    return Panels(pairs, scales, weight.shape)


def linear(x: Tensor, weight: Panels, bias: Tensor | None, activation: str, residual: Tensor | None) -> Tensor:
    """residual + activation(x @ weight.T + bias). A row's result depends neither on other rows nor on threading."""
    columns, width = weight.shape
    if x.shape[-1] != width:
        raise ValueError(f"a layer that reads {width} values was given {x.shape[-1]}")
    result = torch.empty(*x.shape[:-1], columns, dtype=torch.float32)
    (values, is_transposed), out = _matrix(x.reshape(-1, width)), result.numpy().reshape(-1, columns)
    shift = _NO_BIAS if bias is None else bias.detach().contiguous().numpy().reshape(columns)
    addend = _NO_RESIDUAL if residual is None else residual.detach().contiguous().numpy().reshape(out.shape)
    kind = ACTIVATIONS.index(activation)

    def of_rows(rows: slice) -> None:
        part = values[:, rows] if is_transposed else values[rows]
        _linear(part, is_transposed, weight.pairs, weight.scales, shift, kind, addend[rows], out[rows])

    def of_columns(cols: slice) -> None:
        panels, scales = weight.pairs[_panels(cols)], weight.scales[cols.start :]
        _linear(values, is_transposed, panels, scales, shift[cols], kind, addend[:, cols], out[:, cols])

    max_parts = (len(out) + 2 * ROWS) * width * columns // PRODUCTS_PER_THREAD  # even one row reads all the weights
    if 4 * len(out) > columns:  # split by rows, so that each thread quantises only its own
        in_parallel(of_rows, len(out), ROWS, max_parts)
    else:
        in_parallel(of_columns, columns, PANEL, max_parts)
    return result


def _panels(rows: slice) -> slice:
    return slice(rows.start // PANEL, -(-rows.stop // PANEL))


def _matrix(x: Tensor) -> tuple[np.ndarray, bool]:
    """`x` or its transpose, whichever has contiguous rows, and whether it is the transpose."""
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
                    remaining = columns - k
                    y = _activated(load_first(out, (row, k), remaining), activation)
                    y = y + load_first(residual, (row, k), remaining) if residual.size else y
                    store_first(out, (row, k), y, remaining)
