"""What earlier runs have done. Lines are only ever added, so a kill can harm the last one alone."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from avcap.core.errors import UserError

FORMAT_VERSION = 1


class Journal:
    """A map that outlives the process, unless `path` is None."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._values: dict[str, Any] = {}
        if path and path.exists():
            for line in path.read_bytes().splitlines():
                with suppress(ValueError, TypeError):
                    self._values.update(json.loads(line))
        if self._values.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
            raise UserError(f"{path} was written by a newer avcap. Upgrade avcap, or remove it to start afresh.")

    def get(self, key: str) -> Any:
        return self._values.get(key)

    def update(self, values: dict[str, Any]) -> None:
        values = {"format_version": FORMAT_VERSION, **values}
        news = {key: value for key, value in values.items() if self._values.get(key) != value}
        if news and self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab", buffering=0) as file:
                file.write(b"\n" + json.dumps(news).encode())  # the line before may have been cut short
        self._values.update(news)
