"""Rounding a matrix's rows to 16-bit integers, in the two layouts that a product reads.

Values k and k + LANES of a row share one 32-bit word, called a pair. A product reads its left matrix as (rows, pairs),
and its right matrix in panels, (panels, pairs, PANEL). A panel holds the pairs of PANEL rows side by side.
"""

from typing import Any

import numpy as np

from avcap.core.compiled import subroutine
from avcap.kernels.int16.simd import (
    LANES,
    ROUNDER,
    filled,
    inlined,
    load,
    load_first,
    low_halves,
    sqrt,
    store,
    total,
)

PANEL = 2 * LANES
NORM = np.float32(32_000)  # of a rounded row; the rest of 2^15 is room for rounding
TINY = np.float32(1e-30)  # added to a squared norm, for rows that are zero or whose squares underflow


def count_pairs(width: int) -> int:
    return -(-width // (2 * LANES)) * LANES


pairs_in = inlined(count_pairs)


@inlined
def _pair(low: Any, high: Any, factor: Any) -> Any:
    return low_halves(low * factor + ROUNDER, high * factor + ROUNDER)


@subroutine
def quantise_rows(x: np.ndarray, first: int, count: int, pairs: np.ndarray, scales: np.ndarray) -> None:
    """`count` rows of `x` from `first` on, to (rows, pairs). A row is its integers times its scale."""
    width = x.shape[1]
    whole = width // (2 * LANES) * LANES  # pairs with both of their values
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
    """PANEL columns of `x` from `first` on, to one panel."""
    height, left = x.shape[0], x.shape[1] - first
    near, far = filled(TINY), filled(TINY)
    for k in range(height):
        a, b = load_first(x, (k, first), left), load_first(x, (k, first + LANES), left - LANES)
        near, far = near + a * a, far + b * b
    for half, squares in ((0, near), (LANES, far)):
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
    """In squares, so that both sides stay in the cache."""
    for top in range(0, source.shape[0], LANES):
        for left in range(0, source.shape[1], LANES):
            for i in range(LANES):
                for j in range(LANES):
                    target[np.uintp(left + j), np.uintp(top + i)] = source[np.uintp(top + i), np.uintp(left + j)]


@subroutine
def fill_rows(x: np.ndarray, is_transposed: bool, first: int, count: int, pairs: Any, scales: Any) -> None:
    """`count` rows of `x`, or of its transpose, as the left matrix of a product."""
    if not is_transposed:
        quantise_rows(x, first, count, pairs, scales)
        return
    panel = np.empty((pairs_in(len(x)), PANEL), np.int32)
    for row in range(0, count, PANEL):
        quantise_columns(x, first + row, panel, scales[row:])
        transpose(panel, pairs[row:])


@subroutine
def fill_panels(x: np.ndarray, is_transposed: bool, panels: np.ndarray, scales: np.ndarray) -> None:
    """The rows of `x`, or of its transpose, as the right matrix of a product."""
    rows = np.zeros((PANEL, panels.shape[1]), np.int32)
    for number in range(len(panels)):
        first = number * PANEL
        if is_transposed:
            quantise_columns(x, first, panels[number], scales[first:])
        else:
            quantise_rows(x, first, min(PANEL, len(x) - first), rows, scales[first:])
            transpose(rows, panels[number])
