"""Keys: strings that change exactly when a result would change. Comparing them decides what is rerun."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_jsonable_python


@dataclass(frozen=True)
class Untracked:
    """Hides a rule's param from Snakemake, which does not compare objects. Put a digest of the value in the key."""

    value: Any = field(repr=False)


def as_key(**settings: Any) -> str:
    """Sorted JSON, because Snakemake misses changes inside objects, and takes a reordered dict for a change."""
    return json.dumps(settings, sort_keys=True, default=to_jsonable_python)


def readable_key(model: str, settings: Any) -> str:
    """A file name: the last part of the model's name, and a digest of the settings that produce the file."""
    return f"{model.replace(':', '/').rpartition('/')[2]}-{digest(settings, 8)}"


def digest(value: Any, length: int = 16) -> str:
    return hashlib.sha256(as_key(value=value).encode()).hexdigest()[:length]
