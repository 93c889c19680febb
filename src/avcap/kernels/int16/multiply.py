"""The product of a block of rounded rows with a matrix in panels."""

import numpy as np

from avcap.core.compiled import subroutine
from avcap.kernels.int16.quantise import PANEL
from avcap.kernels.int16.simd import LANES, inlined, load, load_first, store, store_first
from avcap.kernels.int16.tile import ROWS, tile_sums

BLOCK = 96  # rows that are rounded together and stay in the cache; a multiple of ROWS and of PANEL


@inlined
def workspace(pairs: int) -> tuple[np.ndarray, np.ndarray]:
    """For a block's pairs and scales. The spare columns keep its rows from competing for one set of the cache."""
    return np.zeros((BLOCK, pairs + 16), np.int32), np.zeros(BLOCK, np.float32)


@subroutine
def multiply_block(
    pairs: np.ndarray, row_scales: np.ndarray, panels: np.ndarray, scales: np.ndarray, bias: np.ndarray, out: np.ndarray
) -> None:
    """`out` gets a row for each rounded row, and a column for each row in the panels. `bias` may be empty."""
    rows, columns = out.shape
    for panel in range(len(panels)):
        column = panel * PANEL
        near, far, left = load(scales, (column,)), load(scales, (column + LANES,)), columns - column
        near_bias = load_first(bias, (column,), len(bias) - column)
        far_bias = load_first(bias, (column + LANES,), len(bias) - column - LANES)
        for top in range(0, rows, ROWS):
            sums = tile_sums(pairs, top, panels, panel)
            if top + ROWS <= rows and left >= PANEL:
                for i in range(ROWS):
                    scale = row_scales[np.uintp(top + i)]
                    store(out, (top + i, column), sums[i][0] * near * scale + near_bias)
                    store(out, (top + i, column + LANES), sums[i][1] * far * scale + far_bias)
            else:
                for i in range(min(ROWS, rows - top)):
                    scale = row_scales[np.uintp(top + i)]
                    store_first(out, (top + i, column), sums[i][0] * near * scale + near_bias, left)
                    store_first(out, (top + i, column + LANES), sums[i][1] * far * scale + far_bias, left - LANES)
