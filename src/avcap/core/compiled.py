"""Decorators that compile inner loops with numba."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that Python calls: compile it on first use, release the GIL, and cache the machine code on disk.

    numba writes beside the source or, if that is read-only, in the user's cache. Always call a kernel with the same
    argument types: jobs that compile different signatures at the same time can corrupt each other's cache files.
    """
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    except RuntimeError:  # neither place is writable
        return subroutine(function)


def subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that only compiled code calls. It is cached as part of each kernel that calls it.

    numba notices edits to a kernel's own file only: after changing a subroutine elsewhere, delete the `*.nbi` files.
    """
    return numba.njit(nogil=True, error_model="numpy")(function)
