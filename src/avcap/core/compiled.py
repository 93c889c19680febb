"""How the metrics' inner loops are compiled."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that Python calls: compile it on first use, release the GIL, and keep the machine code on disk.

    numba writes beside the source or, if that is read-only, in the user's cache. Call a kernel with one set of types
    only: jobs that compile different ones at once can mix up their files.
    """
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    except RuntimeError:  # neither place is writable
        return subroutine(function)


def subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that only compiled code calls. Its machine code is kept as part of its callers'.

    numba notices edits to a kernel's own file only: after changing a subroutine elsewhere, delete the `*.nbi` files.
    """
    return numba.njit(nogil=True, error_model="numpy")(function)
