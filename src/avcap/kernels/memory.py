"""Fitting batches into a device's memory."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from avcap.core.errors import UserError

if TYPE_CHECKING:
    import torch

T = TypeVar("T")
R = TypeVar("R")
AMPLE_BYTES = 8 << 30
# Only torch's GPU allocator has its own exception. The driver, cuBLAS, cuDNN and the CPU are known by their messages.
OUT_OF_MEMORY = ("OutOfMemoryError", "out of memory", "_ALLOC_FAILED", "_ALLOCATION_FAILED", "can't allocate memory")

log = logging.getLogger(__name__)


def batch_size(device: "torch.device", cpu: int, gpu: int) -> int:
    """`cpu` on a CPU. On a GPU, `gpu` if AMPLE_BYTES are free, halved for each halving of the free memory."""
    if device.type == "cpu":
        return cpu
    import torch

    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    free = torch.cuda.mem_get_info(device)[0] + cached
    return max(1, gpu >> ((AMPLE_BYTES - 1) // max(1, free)).bit_length())


def is_out_of_memory(error: BaseException) -> bool:
    described = f"{type(error).__name__}: {error}"
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and any(x in described for x in OUT_OF_MEMORY)
    )


class Halving:
    """Runs a batch in chunks. When memory runs out, it halves the chunk size, for later batches too, and retries."""

    def __init__(self) -> None:
        self._limit = sys.maxsize

    def map(
        self, function: Callable[[Sequence[T]], R], batch: Sequence[T], reset: Callable[[], None] | None = None
    ) -> list[R]:
        """The result for each chunk. `reset` is called before each attempt, to discard the work of a failed one."""
        while True:
            size = max(1, min(self._limit, len(batch)))
            try:
                if reset:
                    reset()
                return [function(batch[start : start + size]) for start in range(0, len(batch), size)]
            except (RuntimeError, MemoryError) as error:
                if size == 1 or not is_out_of_memory(error):
                    raise
            self._limit = (size + 1) // 2
            log.info("Out of memory: going on with %d at a time", self._limit)


@contextmanager
def explaining_lack_of_memory() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        if isinstance(error, MemoryError) or "CPUAllocator" in str(error):
            raise UserError("The machine ran out of memory. Close other programs, or use fewer cores.") from error
        raise UserError(
            "The GPU ran out of memory, and a smaller batch cannot help. Stop other programs that use it, "
            "or set the device to another card or to cpu."
        ) from error
