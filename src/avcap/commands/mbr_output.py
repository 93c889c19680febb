"""Where `avcap mbr` writes. A journal beside the file says what made it, as it does for `avcap caption`."""

import json
import os
import sys
from collections.abc import Collection, Mapping, Sequence
from hashlib import sha256
from pathlib import Path

from avcap.core.atomic import atomic_path
from avcap.core.errors import UserError, some
from avcap.core.file_names import hidden_beside
from avcap.core.fingerprints import file_digest
from avcap.formats.journal import Journal
from avcap.formats.outputs import NbestFile, caption_lines
from avcap.formats.replacing import NOT_OURS, OTHER_SETTINGS, STANDARD_OUTPUT, output_file, refusal


class MergedOutput:
    def __init__(self, output: Path, inputs: Sequence[object], settings: object, overwrite: bool) -> None:
        self._path = None if output == STANDARD_OUTPUT else output_file(output, inputs)
        self._overwrite = overwrite
        self._journal = Journal(self._path and hidden_beside(self._path, ".journal"))
        folder = (self._path or Path()).parent.resolve()
        # Files go by their paths, so lists that were made anew bring their output up to date.
        named = [os.path.relpath(Path(own).resolve(), folder) if isinstance(own, str | Path) else own for own in inputs]
        self._recipe = sha256(json.dumps([named, settings], default=dict).encode()).hexdigest()

    def claim(self, clips: Collection[str]) -> None:
        """Refuse before the work, unless the file may turn out to hold the very result."""
        if self._path and not _begins_like_a_result(self._path):
            self._check(self._path, clips)

    def write(self, captions: Mapping[str, str]) -> None:
        content = caption_lines(captions.items())
        if not self._path:
            sys.stdout.write(content.decode())
            return
        fingerprint = sha256(content).hexdigest()
        if not (self._path.is_file() and file_digest(self._path) == fingerprint):
            self._check(self._path, captions)
        # The journal goes first, so that it knows the file on both sides of the replacement.
        self._journal.update({fingerprint: self._recipe})
        with atomic_path(self._path) as temporary:
            temporary.write_bytes(content)

    def _check(self, path: Path, clips: Collection[str]) -> None:
        def loss(path: Path) -> str | None:
            recipe = self._journal.get(file_digest(path))
            if recipe != self._recipe:
                return NOT_OURS if recipe is None else OTHER_SETTINGS
            others = [clip for clip in NbestFile(path) if clip not in clips]
            return f"holds captions of other clips too: {some(others, 3)}" if others else None

        if reason := refusal(path, self._overwrite, loss):
            raise UserError(reason)


def _begins_like_a_result(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(6) == b'{"id":'
