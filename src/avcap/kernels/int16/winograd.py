"""3x3 convolutions by Winograd's F(4x4, 3x3), as in Lavin and Gray (2016).

A tile of 6x6 pixels and the kernel are both transformed. The convolution is then one product over the channels at each
of the 36 positions, and gives 4x4 pixels: a quarter of the usual multiplications.
"""

from typing import Any

import numpy as np
import torch
from numba import types
from torch import Tensor

from avcap.core.compiled import subroutine
from avcap.kernels.int16.linear import in_panels
from avcap.kernels.int16.multiply import BLOCK, multiply_block, workspace
from avcap.kernels.int16.quantise import PANEL, quantise_rows
from avcap.kernels.int16.simd import LANES, Row, compiled, filled, inlined, load, maximum, store
from avcap.kernels.threads import in_parallel

Images = types.float32[:, :, :, ::1]  # (images, height, width, channels)
KERNEL_TRANSFORM = [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]  # in 24ths


def suits(weight: Tensor) -> bool:
    return weight.shape[2:] == (3, 3) and not (weight.shape[0] % PANEL or weight.shape[1] % PANEL)


class WinogradConvolution:
    """A convolution with "same" padding, on channels-last tensors."""

    def __init__(self, weight: Tensor, bias: Tensor | None, relu: bool) -> None:
        self._outputs, self._inputs = weight.shape[:2]
        transform = torch.tensor(KERNEL_TRANSFORM) / 24
        by_position = torch.kron(transform, transform) @ weight.reshape(-1, 9).T
        pairs, scales, _ = in_panels(by_position.view(-1, self._inputs))
        self._panels, self._scales = pairs.reshape(36, -1, *pairs.shape[1:]), scales.reshape(36, -1)
        self._bias = (torch.zeros(self._outputs) if bias is None else bias).contiguous().numpy()
        self._minimum = 0.0 if relu else -np.inf

    def __call__(self, x: Tensor, addend: Tensor | None = None) -> Tensor:
        """`addend` is added before the ReLU."""
        if x.shape[3] != self._inputs:
            raise ValueError(f"a layer that reads {self._inputs} channels was given {x.shape[3]}")
        result = torch.empty(*x.shape[:3], self._outputs)
        images, out = x.contiguous().numpy(), result.numpy()
        added = out[:0] if addend is None else addend.contiguous().numpy().reshape(out.shape)

        def convolve(part: slice) -> None:
            _convolve(images[part], self._panels, self._scales, self._bias, self._minimum, added[part], out[part])

        in_parallel(convolve, len(x))
        return result


@inlined
def _input_transform(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> tuple[Any, ...]:
    """The paper's B^T, applied to a row or column of six pixels."""
    p, q, r, s = e - 4 * c, d - 4 * b, e - c, d - b
    return 4 * a - 5 * c + e, p + q, p - q, r + 2 * s, r - 2 * s, 4 * b - 5 * d + f


@inlined
def _output_transform(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> tuple[Any, ...]:
    """The paper's A^T, which turns a row or column of six products into four pixels."""
    p, q, r, s = b + c, b - c, d + e, d - e
    return a + p + r, q + 2 * s, p + 4 * r, q + 8 * s + f


@inlined
def _line(array: np.ndarray, first: int, step: int, tile: int, k: int) -> tuple[Any, ...]:
    """A row (`step` 1) or a column (`step` 6) of a tile's 6x6 positions."""
    return (
        load(array, (tile, first, k)),
        load(array, (tile, first + step, k)),
        load(array, (tile, first + 2 * step, k)),
        load(array, (tile, first + 3 * step, k)),
        load(array, (tile, first + 4 * step, k)),
        load(array, (tile, first + 5 * step, k)),
    )


@inlined
def _pixel(x: np.ndarray, image: int, row: int, column: int, k: int) -> Any:
    return load(x, (image, row, column, k)) if 0 <= row < x.shape[1] and 0 <= column < x.shape[2] else filled(0)


@inlined
def _corner(x: np.ndarray, tile: int) -> tuple[int, int, int]:
    """The image, row and column of a tile's first output."""
    down, across = (x.shape[1] + 3) // 4, (x.shape[2] + 3) // 4
    return tile // (down * across), tile // across % down * 4, tile % across * 4


@subroutine
def _transform_tiles(x: np.ndarray, first: int, count: int, tiles: np.ndarray) -> None:
    for tile in range(count):
        image, top, left = _corner(x, first + tile)
        for i in range(6):
            for k in range(0, x.shape[3], LANES):
                line = _input_transform(
                    _pixel(x, image, top + i - 1, left - 1, k),
                    _pixel(x, image, top + i - 1, left, k),
                    _pixel(x, image, top + i - 1, left + 1, k),
                    _pixel(x, image, top + i - 1, left + 2, k),
                    _pixel(x, image, top + i - 1, left + 3, k),
                    _pixel(x, image, top + i - 1, left + 4, k),
                )
                for j in range(6):
                    store(tiles, (tile, 6 * i + j, k), line[j])
        for j in range(6):
            for k in range(0, x.shape[3], LANES):
                line = _input_transform(*_line(tiles, j, 6, tile, k))
                for i in range(6):
                    store(tiles, (tile, 6 * i + j, k), line[i])


@subroutine
def _write_pixels(
    products: np.ndarray, first: int, count: int, bias: np.ndarray, minimum: float, addend: np.ndarray, out: np.ndarray
) -> None:
    for tile in range(count):
        image, top, left = _corner(out, first + tile)
        for j in range(6):
            for k in range(0, len(bias), LANES):
                line = _output_transform(*_line(products, j, 6, tile, k))
                for i in range(4):
                    store(products, (tile, 6 * i + j, k), line[i])
        for i in range(min(4, out.shape[1] - top)):
            for k in range(0, len(bias), LANES):
                line = _output_transform(*_line(products, 6 * i, 1, tile, k))
                for j in range(4):
                    if left + j < out.shape[2]:
                        place, y = (image, top + i, left + j, k), line[j] + load(bias, (k,))
                        store(out, place, maximum(minimum, y + load(addend, place) if len(addend) else y))


@compiled(Images, types.int32[:, :, :, ::1], types.float32[:, ::1], Row, types.float32, Images, Images)
def _convolve(
    x: np.ndarray,
    panels: np.ndarray,
    scales: np.ndarray,
    bias: np.ndarray,
    minimum: float,
    addend: np.ndarray,
    out: np.ndarray,
) -> None:
    total = len(x) * ((x.shape[1] + 3) // 4) * ((x.shape[2] + 3) // 4)
    # With few channels, a small block of tiles stays in the cache. With many, a large one reads the weights less often.
    block = min(BLOCK, max(24, x.shape[3] // 64 * 12))
    # The unused 37th position stops tiles from mapping to the same cache set.
    tiles, products = np.empty((block, 37, x.shape[3]), np.float32), np.empty((block, 37, len(bias)), np.float32)
    pairs, tile_scales = workspace(panels.shape[2])
    no_bias = bias[:0]
    for first in range(0, total, block):
        count = min(block, total - first)
        _transform_tiles(x, first, count, tiles)
        for position in range(36):
            quantise_rows(tiles[:, position], 0, count, pairs, tile_scales)
            multiply_block(pairs, tile_scales, panels[position], scales[position], no_bias, products[:count, position])
        _write_pixels(products, first, count, bias, minimum, addend, out)
