"""Quantising a matrix's rows to 16-bit integers, in the two layouts that a product reads.

Values k and k + LANES of a row share one 32-bit word, called a pair. The left matrix of a product is stored as (rows,
pairs). The right one is stored as (panels, pairs, PANEL), where a panel interleaves the pairs of PANEL rows.
"""

from typing import Any

import numpy as np

from avcap.core.compiled import subroutine
from avcap.kernels.int16.simd import LANES, ROUNDER, filled, inlined, load, load_first, low_halves, sqrt, store, total

PANEL = 2 * LANES
NORM = np.float32(32_000)  # of a quantised row; the margin below 2^15 absorbs rounding errors
TINY = np.float32(1e-30)  # added to a squared norm, for rows that are zero or whose squares underflow


def count_pairs(width: int) -> int:
    return -(-width // (2 * LANES)) * LANES


pairs_in = inlined(count_pairs)


@inlined
def _pair(low: Any, high: Any, factor: Any) -> Any:
    return low_halves(low * factor + ROUNDER, high * factor + ROUNDER)


@subroutine
def quantise_rows(x: np.ndarray, first: int, count: int, pairs: np.ndarray, scales: np.ndarray) -> None:
    """Quantise `count` rows of `x`, starting at `first`. A row is approximately its integers times its scale."""
    width = x.shape[1]
    whole = width // (2 * LANES) * LANES  # the number of pairs that need no padding
    for i in range(count):
        row = first + i
        even, odd = _last_values(x, row, whole)
        even, odd = even * even, odd * odd
        for k in range(0, whole, LANES):
            low, high = load(x, (row, 2 * k)), load(x, (row, 2 * k + LANES))
            even, odd = even + low * low, odd + high * high
        scales[i] = np.sqrt(total(even + odd) + TINY) * (np.float32(1) / NORM)
    for i in range(count):
        row, factor = first + i, np.float32(1) / scales[i]
        for k in range(0, whole, LANES):
            store(pairs, (i, k), _pair(load(x, (row, 2 * k)), load(x, (row, 2 * k + LANES)), factor))
        if 2 * whole < width:
            low, high = _last_values(x, row, whole)
            store(pairs, (i, whole), _pair(low, high, factor))


@inlined
def _last_values(x: np.ndarray, row: int, whole: int) -> tuple[Any, Any]:
    left = x.shape[1] - 2 * whole
    return load_first(x, (row, 2 * whole), left), load_first(x, (row, 2 * whole + LANES), left - LANES)


@subroutine
def quantise_columns(x: np.ndarray, first: int, panel: np.ndarray, scales: np.ndarray) -> None:
    """Quantise PANEL columns of `x`, starting at `first`, into one panel."""
    height, left = x.shape[0], x.shape[1] - first
    low_squares, high_squares = filled(TINY), filled(TINY)
    for k in range(height):
        a, b = load_first(x, (k, first), left), load_first(x, (k, first + LANES), left - LANES)
        low_squares, high_squares = low_squares + a * a, high_squares + b * b
    for half, squares in ((0, low_squares), (LANES, high_squares)):
        scale = sqrt(squares) / NORM
        store(scales, (half,), scale)
        factor, column, count = 1 / scale, first + half, left - half
        for pair in range(len(panel)):
            k = pair + (pair & -LANES)
            low = load_first(x, (k, column), count if k < height else 0)
            high = load_first(x, (k + LANES, column), count if k + LANES < height else 0)
            store(panel, (pair, half), _pair(low, high, factor))


@subroutine
def transpose(source: np.ndarray, target: np.ndarray) -> None:
    """Works in square tiles, so that both arrays stay in the cache."""
    for top in range(0, source.shape[0], LANES):
        for left in range(0, source.shape[1], LANES):
            for i in range(LANES):
                for j in range(LANES):
                    target[np.uintp(left + j), np.uintp(top + i)] = source[np.uintp(top + i), np.uintp(left + j)]


@subroutine
def fill_rows(x: np.ndarray, is_transposed: bool, first: int, count: int, pairs: Any, scales: Any) -> None:
    """Quantise `count` rows of `x`, or of its transpose, as the left matrix of a product."""
    if not is_transposed:
        quantise_rows(x, first, count, pairs, scales)
        return
    panel = np.empty((pairs_in(len(x)), PANEL), np.int32)
    for row in range(0, count, PANEL):
        quantise_columns(x, first + row, panel, scales[row:])
        transpose(panel, pairs[row:])


@subroutine
def fill_panels(x: np.ndarray, is_transposed: bool, panels: np.ndarray, scales: np.ndarray) -> None:
    """Quantise all rows of `x`, or of its transpose, as the right matrix of a product."""
    rows = np.zeros((PANEL, panels.shape[1]), np.int32)
    for number in range(len(panels)):
        first = number * PANEL
        if is_transposed:
            quantise_columns(x, first, panels[number], scales[first:])
        else:
            quantise_rows(x, first, min(PANEL, len(x) - first), rows, scales[first:])
            transpose(rows, panels[number])
