"""Which versions of avcap and its libraries made a result, and all that it was made from."""

import json
import platform
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from avcap.records.adoption import RECORDS

LIBRARIES = (
    "av",
    "h5py",
    "numba",
    "numpy",
    "PIL",
    "scipy",
    "timm",
    "tokenizers",
    "torch",
    "torchvision",
    "transformers",
)


def versions_in_use() -> dict[str, str]:
    """Of the libraries that can change a result, those that this process has imported."""
    imported = {name: str(sys.modules[name].__version__) for name in LIBRARIES if name in sys.modules}
    return {"avcap": version("avcap"), "python": platform.python_version(), **imported}


def stored_records(dataset: Path, rule: str = "*") -> Iterator[dict[str, Any]]:
    """The records of the finished jobs in a data set's folder, each with its `rule`."""
    for path in sorted((dataset / RECORDS).glob(f"{rule}-*.json")):
        with suppress(OSError, ValueError):  # another job may be replacing it
            if "outputs" in (record := json.loads(path.read_bytes())):
                yield record | {"rule": path.stem.rpartition("-")[0]}


def versions_behind(results: Iterable[str], datasets: Iterable[Path]) -> dict[str, list[dict[str, str]]]:
    """For each rule that `results` depend on, the distinct sets of versions that its jobs ran with."""
    makers = {path: record for own in datasets for record in stored_records(own) for path in record["outputs"]}
    found: dict[str, list[dict[str, str]]] = {}
    waiting = list(results)
    while waiting:
        if record := makers.pop(waiting.pop(), None):
            waiting += record["inputs"]
            if (versions := record.get("versions", {})) not in found.setdefault(record["rule"], []):
                found[record["rule"]].append(versions)
    return dict(sorted(found.items()))
