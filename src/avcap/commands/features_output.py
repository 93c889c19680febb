"""The output of `avcap features`. Each entry records its file, since files in two folders may have the same id."""

import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from avcap.core.clips import Source
from avcap.core.errors import UserError, some
from avcap.core.fingerprints import identity
from avcap.encoders.base import AudioEncoder, VisualEncoder
from avcap.formats.replacing import NOT_OURS, OTHER_SETTINGS, STANDARD_OUTPUT, output_file, refusal
from avcap.formats.resumable import Compute, parts_folder, update_store
from avcap.formats.store import Entry, Store
from avcap.records.adoption import old_identity, old_weights_identity
from avcap.records.clips import Facts, is_made_from, is_read_as_before


class FeaturesOutput:
    def __init__(
        self, output: Path, files: Mapping[str, Path], encoder: VisualEncoder | AudioEncoder, settings: Facts
    ) -> None:
        if output == STANDARD_OUTPUT:
            raise UserError("Features are HDF5, which cannot be printed. Name a file with -o.")
        self.path = output_file(output, files.values())
        self._files, self._settings, self._encoder = files, settings, encoder
        self._media = {clip_id: identity(Source(str(file))) for clip_id, file in files.items()}
        weights, self._old_weights = encoder.weights_identity(), old_weights_identity(encoder, self.path)
        self._identities = {clip_id: media + weights for clip_id, media in self._media.items()}

    def update(self, compute: Compute, overwrite: bool) -> None:
        """Compute the features that the output lacks. Without `overwrite`, refuse if that would lose other data."""

        def with_files(ids: list[str]) -> Iterator[tuple[str, Entry]]:
            return ((i, Entry(entry.values, entry.facts | {"file": self._place(i)})) for i, entry in compute(ids))

        if reason := refusal(self.path, overwrite, self._loss):
            raise UserError(reason)
        earlier = [self.path] if _settings_of(self.path) == self._settings else []
        update_store(self.path, self._settings, self._identities, with_files, earlier, self._reuse)
        shutil.rmtree(parts_folder(self.path), ignore_errors=True)

    def _reuse(self, clip_id: str, facts: Facts) -> Facts | None:
        source = Source(str(self._files[clip_id]))
        if not is_made_from(facts, self._identities[clip_id], old_identity(source) + self._old_weights):
            return None
        if "identity" not in facts and not is_read_as_before(source, self._encoder):
            return None
        return {"identity": self._identities[clip_id], "file": self._place(clip_id)}

    def _place(self, clip_id: str) -> str:
        """The clip's path, relative to the output and not to the working folder. URL-quoted, as HDF5 needs UTF-8."""
        return quote(os.fsencode(os.path.relpath(self._files[clip_id].resolve(), self.path.parent.resolve())))

    def _loss(self, path: Path) -> str | None:
        if (settings := _settings_of(path)) != self._settings:
            return NOT_OURS if settings is None else OTHER_SETTINGS
        with Store(path) as store:
            others = [i for i in store if i not in self._files or not self._is_of_our_file(i, store[i].attrs)]
        return f"exists, and holds the features of other files: {some(others, 3)}" if others else None

    def _is_of_our_file(self, clip_id: str, facts: Mapping[str, Any]) -> bool:
        if facts.get("identity", "").startswith(self._media[clip_id]):
            return True
        if "file" in facts:
            return facts["file"] == self._place(clip_id)
        # Outputs of 0.2.0 have only the path as it was typed, at the start of `source`.
        return facts.get("source", "").startswith(f"({str(self._files[clip_id])!r},")


def _settings_of(path: Path) -> dict[str, Any] | None:
    try:
        with Store(path) as store:
            return store.settings
    except (OSError, ValueError):  # missing, damaged, or not ours
        return None
