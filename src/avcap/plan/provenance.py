"""Which source files made each result, so that someone who edits one is told what is out of date."""

import hashlib
import json
import shlex
import sys
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path

from avcap.formats.atomic import write_text
from avcap.plan.keys import digest

PACKAGE = Path(__file__).parents[1]
RECORDS = Path(".snakemake/avcap/sources")
# A change here reaches the rules' params if it matters, or cannot change a result.
IRRELEVANT = ("cli.py", "commands/", "errors.py", "plan/", "progress.py", "project.py", "settings/", "stages/job.py")


def record_sources(rule: str, outputs: Sequence[str], kept: Path | None = None) -> None:
    """Note the modules that this job has imported. `kept` is a folder whose contents a rerun would reuse."""
    files = [
        getattr(module, "__file__", None) for name, module in list(sys.modules.items()) if name.startswith("avcap.")
    ]
    names = [Path(file).relative_to(PACKAGE).as_posix() for file in files if file]
    sources = {name: _checksum(name) for name in sorted(names) if not name.startswith(IRRELEVANT)}
    record = {"rule": rule, "result": outputs[0], "avcap": version("avcap"), "sources": sources}
    record |= {"kept": str(kept)} if kept else {}
    write_text(RECORDS / f"{digest(outputs[0])}.json", json.dumps(record))


def outdated_results(datasets: Collection[str]) -> Iterator[str]:
    """A message for each rule with results that are older than an edit. Another release of avcap is no edit."""
    found: dict[str, tuple[set[str], set[str]]] = {}
    release = version("avcap")
    for file in RECORDS.glob("*.json"):
        record = json.loads(file.read_bytes())
        result = Path(record["result"])
        edited = {name for name, checksum in record["sources"].items() if _checksum(name) != checksum}
        if edited and record["avcap"] == release and result.parts[1] in datasets and result.exists():
            sources, results = found.setdefault(record["rule"], (set(), set()))
            sources |= edited
            # A store's folder also holds the finished clips that a rerun would reuse.
            results.add(str(result.parent if result.suffix == ".h5" else result))
            results.update([record["kept"]] if "kept" in record else [])
    for rule, (sources, results) in sorted(found.items()):
        cure = f"To redo its results, run again after: rm -r {shlex.join(sorted(results))}"
        yield f"{', '.join(sorted(sources))} changed after {rule} ran. {cure}"


@cache
def _checksum(name: str) -> str:
    path = PACKAGE / name
    return hashlib.sha256(path.read_bytes()).hexdigest()[:12] if path.exists() else ""
