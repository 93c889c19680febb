"""A job's record: its settings, and the content of what it read and of what it wrote."""

import json
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from avcap.core.atomic import write_text
from avcap.core.fingerprints import MISSING
from avcap.core.keys import digest
from avcap.records.adoption import RECORDS, is_adopted
from avcap.records.contents import Contents
from avcap.records.lineage import stored_records, versions_in_use

FORMAT_VERSION = 1


def dataset_folder(output: str) -> Path:
    """results/<dataset>"""
    return Path(*Path(output).parts[:2])


class Record:
    def __init__(self, rule: str, key: str, inputs: Iterable[str], outputs: Iterable[str], contents: Contents) -> None:
        self._rule, self._settings, self._contents = rule, json.loads(key), contents
        self._inputs, self._outputs = list(map(str, inputs)), list(map(str, outputs))
        self._folder = dataset_folder(self._outputs[0])
        self._path = self._folder / RECORDS / f"{rule}-{digest(self._outputs[0])}.json"
        self._versions: dict[str, str] | None = None  # that made its results, if this process did not

    @cached_property
    def _read(self) -> dict[str, str]:
        return {path: self._contents.of(path) for path in self._inputs}

    def _written(self) -> dict[str, str]:
        return {path: self._contents.of(path) for path in self._outputs}

    def _stored(self) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            return json.loads(self._path.read_bytes())
        return {}

    @property
    def made_from(self) -> str:
        """Equal for jobs that would make the same result."""
        return digest([self._settings, list(self._read.values())])

    def why_outdated(self) -> str | None:
        """None if the outputs are what this job would make."""
        stored, written = self._stored(), self._written()
        if MISSING in written.values():
            return "a result is missing"
        if not stored and is_adopted(self._folder, self._rule, self._settings, self._read, written):
            self._versions = {"avcap": "0.2.0 or earlier"}
            self.write()
            return None
        if stored.get("format_version") != FORMAT_VERSION:
            return "nothing records what its result was made from"
        if stored["settings"] != self._settings:
            return "its settings or sources have changed"
        if list(stored["inputs"].values()) != list(self._read.values()):
            return "the content of its inputs has changed"
        return None if stored["outputs"] == written else "its result has been changed since it was made"

    def write(self) -> None:
        record = {"settings": self._settings, "inputs": self._read, "outputs": self._written()}
        record["versions"] = self._versions or versions_in_use()
        write_text(self._path, json.dumps({"format_version": FORMAT_VERSION, **record}, indent=1))

    def equal_results(self) -> list[str] | None:
        """The outputs of another job with the same settings and inputs, as in another experiment, if intact."""
        for other in stored_records(self._folder, self._rule):
            made_from, outputs = digest([other["settings"], list(other["inputs"].values())]), other["outputs"]
            if made_from != self.made_from or not outputs.keys().isdisjoint(self._outputs):
                continue
            if all(self._contents.of(path) == content for path, content in outputs.items()):
                self._versions = other.get("versions")
                return list(outputs)
        return None

    def force(self) -> None:
        """Asks the job to reuse nothing."""
        write_text(self._path, json.dumps({"forced": True}))

    def begin(self) -> bool:
        """Notes the inputs as they are now. Returns whether the job is forced, which a resumed job no longer is."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        _ = self._read
        if is_forced := "forced" in self._stored():
            write_text(self._path, json.dumps({"unfinished": True}))
        return is_forced
