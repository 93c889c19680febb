"""Which source files made each result, so that someone who edits one is told what is out of date."""

import hashlib
import json
import sys
from collections.abc import Collection
from functools import cache
from importlib.metadata import version
from pathlib import Path

from avcap.core.atomic import write_text
from avcap.core.errors import some
from avcap.core.keys import digest

PACKAGE = Path(__file__).parents[1]
RECORDS = Path(".snakemake/avcap/sources")
# An edit to these either changes a rule's key, which reruns it anyway, or cannot change a result.
IRRELEVANT = (
    "cli.py",
    "commands/",
    "core/",
    "plan/",
    "project.py",
    "records/",
    "settings/",
    "stages/job.py",
    "stages/start.py",
    "stages/systems.py",
    "systems/catalog.py",
)


def record_sources(rule: str, result: str) -> None:
    """Note the modules that this job has imported."""
    files = [
        getattr(module, "__file__", None) for name, module in list(sys.modules.items()) if name.startswith("avcap.")
    ]
    names = [Path(file).relative_to(PACKAGE).as_posix() for file in files if file]
    sources = {name: _checksum(name) for name in sorted(names) if not name.startswith(IRRELEVANT)}
    record = {"rule": rule, "result": result, "avcap": version("avcap"), "sources": sources}
    write_text(RECORDS / f"{digest(result)}.json", json.dumps(record))


def outdated_results(datasets: Collection[str]) -> str | None:
    """A message, if the source of any rule was edited after it ran. An upgrade of avcap does not count as an edit."""
    found: dict[str, set[str]] = {}
    release = version("avcap")
    for file in RECORDS.glob("*.json"):
        record = json.loads(file.read_bytes())
        result = Path(record["result"])
        # A file that is gone has been moved or renamed, which changes no result.
        edited = {name for name, checksum in record["sources"].items() if _checksum(name) not in (checksum, "")}
        if edited and record["avcap"] == release and result.parts[1] in datasets and result.exists():
            found.setdefault(record["rule"], set()).update(edited)
    if not found:
        return None
    files = some(sorted(set().union(*found.values())), 3)
    return f"{files} changed after some results were made. To redo those, add: --forcerun {' '.join(sorted(found))}"


@cache
def _checksum(name: str) -> str:
    path = PACKAGE / name
    return hashlib.sha256(path.read_bytes()).hexdigest()[:12] if path.exists() else ""
