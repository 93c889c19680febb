"""Reading a model's folder. It may come from anyone, so any fault in it gets a clear message."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError

from avcap.core.errors import UserError
from avcap.kernels.memory import is_out_of_memory

MALFORMED = (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError, SafetensorError)


@contextmanager
def reading(folder: Path, description: str) -> Iterator[None]:
    try:
        yield
    except MALFORMED as error:
        if is_out_of_memory(error):
            raise
        cause = f"{description} lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise UserError(f"The model in {folder} is damaged or incomplete: {cause[:200]}") from error
