"""Text that changes exactly when a result would. Snakemake compares it to decide what to rerun."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_jsonable_python


@dataclass(frozen=True)
class Untracked:
    """A param that reruns nothing, as Snakemake does not compare objects. A digest in the key stands for it."""

    value: Any = field(repr=False)


def as_key(**settings: Any) -> str:
    """Snakemake overlooks changes in objects and sees some where only a dict's order differs, so it gets JSON."""
    return json.dumps(settings, sort_keys=True, default=to_jsonable_python)


def readable_key(model: str, settings: Any) -> str:
    """A file name: the last part of the model's name, and a digest of all that decides the file."""
    return f"{model.replace(':', '/').rpartition('/')[2]}-{digest(settings, 8)}"


def digest(value: Any, length: int = 16) -> str:
    return hashlib.sha256(as_key(value=value).encode()).hexdigest()[:length]
