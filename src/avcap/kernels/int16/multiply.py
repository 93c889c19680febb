"""The product of a block of quantised rows with a matrix in the panel layout."""

import numpy as np

from avcap.core.compiled import subroutine
from avcap.kernels.int16.quantise import PANEL
from avcap.kernels.int16.simd import LANES, inlined, load, load_first, store, store_first
from avcap.kernels.int16.tile import ROWS, tile_sums

BLOCK = 96  # rows that are quantised together and stay in the cache; a multiple of ROWS and of PANEL


@inlined
def workspace(pairs: int) -> tuple[np.ndarray, np.ndarray]:
    """Buffers for a block's pairs and scales. The 16 spare columns stop rows from mapping to the same cache set."""
    return np.zeros((BLOCK, pairs + 16), np.int32), np.zeros(BLOCK, np.float32)


@subroutine
def multiply_block(
    pairs: np.ndarray, row_scales: np.ndarray, panels: np.ndarray, scales: np.ndarray, bias: np.ndarray, out: np.ndarray
) -> None:
    """out[i, j] = dot(row i of `pairs`, row j of `panels`), rescaled, plus bias[j]. `bias` may be empty."""
    rows, columns = out.shape
    for panel in range(len(panels)):
        column = panel * PANEL
        low, high, rest = load(scales, (column,)), load(scales, (column + LANES,)), columns - column
        low_bias = load_first(bias, (column,), len(bias) - column)
        high_bias = load_first(bias, (column + LANES,), len(bias) - column - LANES)
        for top in range(0, rows, ROWS):
            sums = tile_sums(pairs, top, panels, panel)
            if top + ROWS <= rows and rest >= PANEL:
                for i in range(ROWS):
                    scale = row_scales[np.uintp(top + i)]
                    store(out, (top + i, column), sums[i][0] * low * scale + low_bias)
                    store(out, (top + i, column + LANES), sums[i][1] * high * scale + high_bias)
            else:
                for i in range(min(ROWS, rows - top)):
                    scale = row_scales[np.uintp(top + i)]
                    store_first(out, (top + i, column), sums[i][0] * low * scale + low_bias, rest)
                    store_first(out, (top + i, column + LANES), sums[i][1] * high * scale + high_bias, rest - LANES)
