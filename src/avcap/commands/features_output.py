"""The output of `avcap features`. Each entry records its file, since files in two folders may have the same id."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from avcap.core.clips import Source
from avcap.core.errors import UserError, some
from avcap.core.fingerprints import identity
from avcap.encoders.base import AudioEncoder, VisualEncoder
from avcap.encoders.extract import file_features
from avcap.formats.media_names import name_files
from avcap.formats.replacing import NOT_OURS, OTHER_SETTINGS, STANDARD_OUTPUT, output_file, refusal
from avcap.formats.resumable import parts_folder, update_store
from avcap.formats.store import Entry, Store
from avcap.records.adoption import old_identity, old_weights_identity
from avcap.records.clips import Facts, is_made_from, is_read_as_before
from avcap.settings.hardware import Hardware


class FeaturesOutput:
    def __init__(
        self, output: Path, files: list[Path], encoder: VisualEncoder | AudioEncoder, hardware: Hardware
    ) -> None:
        if not files:
            raise UserError("Name at least one file.")
        for file in files:
            if file.is_dir():
                raise UserError(f"{file} is a folder. Name the files in it.")
            if not file.is_file():
                raise UserError(f"There is no file {file}.")
        if output == STANDARD_OUTPUT:
            raise UserError("Features are HDF5, which cannot be printed. Name a file with -o.")
        self._sources = {clip_id: Source(str(file)) for clip_id, file in name_files(files).items()}
        self._path, self._encoder, self._hardware = output_file(output, files), encoder, hardware
        self._settings = encoder.feature_settings(hardware.precision)
        self._media = {clip_id: identity(source) for clip_id, source in self._sources.items()}
        weights, self._old_weights = encoder.weights_identity(), old_weights_identity(encoder, self._path)
        self._identities = {clip_id: media + weights for clip_id, media in self._media.items()}

    def update(self, overwrite: bool) -> dict[str, str]:
        """Compute the features that the output lacks. Without `overwrite`, refuse if that would lose other data."""
        if reason := refusal(self._path, overwrite, self._loss):
            raise UserError(reason)
        earlier = [self._path] if _settings_of(self._path) == self._settings else []
        update_store(self._path, self._settings, self._identities, self._compute, earlier, self._reuse)
        shutil.rmtree(parts_folder(self._path), ignore_errors=True)
        with Store(self._path) as store:
            return {i: store[i].attrs["reason"] for i in self._sources if store[i].attrs["status"] != "ok"}

    def _compute(self, clip_ids: list[str]) -> Iterator[tuple[str, Entry]]:
        for clip_id, entry in file_features({i: self._sources[i] for i in clip_ids}, self._encoder, self._hardware):
            yield clip_id, Entry(entry.values, entry.facts | {"file": self._place(clip_id)})

    def _reuse(self, clip_id: str, facts: Facts) -> Facts | None:
        source = self._sources[clip_id]
        if not is_made_from(facts, self._identities[clip_id], old_identity(source) + self._old_weights):
            return None
        if "identity" not in facts and not is_read_as_before(source, self._encoder):
            return None
        return {"identity": self._identities[clip_id], "file": self._place(clip_id)}

    def _place(self, clip_id: str) -> str:
        """The clip's path, relative to the output and not to the working folder. URL-quoted, as HDF5 needs UTF-8."""
        file = Path(self._sources[clip_id].location).resolve()
        return quote(os.fsencode(os.path.relpath(file, self._path.parent.resolve())))

    def _loss(self, path: Path) -> str | None:
        if (settings := _settings_of(path)) != self._settings:
            return NOT_OURS if settings is None else OTHER_SETTINGS
        with Store(path) as store:
            others = [i for i in store if i not in self._sources or not self._is_of_our_file(i, store[i].attrs)]
        return f"exists, and holds the features of other files: {some(others, 3)}" if others else None

    def _is_of_our_file(self, clip_id: str, facts: Facts) -> bool:
        if facts.get("identity", "").startswith(self._media[clip_id]):
            return True
        if "file" in facts:
            return facts["file"] == self._place(clip_id)
        # Outputs of 0.2.0 have only the path as it was typed, at the start of `source`.
        return facts.get("source", "").startswith(f"({self._sources[clip_id].location!r},")


def _settings_of(path: Path) -> Facts | None:
    try:
        with Store(path) as store:
            return store.settings
    except (OSError, ValueError):  # missing, damaged, or not ours
        return None
