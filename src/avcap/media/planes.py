"""A frame's memory as arrays, without a copy."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike


def plane_values(plane: Any, dtype: DTypeLike, count: int = -1) -> np.ndarray:
    """`plane` is PyAV's, whose type hints leave out that it is a buffer."""
    return np.frombuffer(plane, dtype, count)


def plane_rows(plane: Any, dtype: DTypeLike) -> np.ndarray:
    """(height, width), without the padding that ends each row."""
    return plane_values(plane, dtype).reshape(plane.height, -1)[:, : plane.width]
