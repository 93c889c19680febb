"""The settings of an "encoder" that imports features computed by other software. importing.py reads them."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, NoReturn, Self

from pydantic import model_validator

from avcap.core.errors import UserError
from avcap.core.fingerprints import content_of
from avcap.encoders.base import AudioEncoder, Encoder, VisualEncoder
from avcap.settings.dataset import Location, Share


class Imported(Encoder):
    path: Location  # an HDF5 file, or a folder of .npy files
    kind: Literal["video", "audio"] = "video"
    max_missing: Share = 0.2  # the fraction of clips that may lack features

    is_network: ClassVar[bool] = False

    @property
    def location(self) -> Path:
        return Path(self.path).expanduser()

    def weights_identity(self) -> str:
        return self._identity

    @cached_property
    def _identity(self) -> str:
        files = self.files()
        return content_of(self.location, files if self.location.is_dir() else None)

    def files(self) -> list[Path]:
        if not self.location.exists():
            raise UserError(f"There is no file or folder {self.path} to import features from.")
        return npy_files(self.location) if self.location.is_dir() else [self.location]

    def load(self, runtime: Any) -> NoReturn:
        raise UserError(
            f"The features in {self.path} were made elsewhere and imported, so avcap cannot compute them for a file. "
            "They, and a model that learnt from them, serve in the workflow alone."
        )


class ImportedVideo(Imported, VisualEncoder):
    @model_validator(mode="after")
    def _has_no_windows(self) -> Self:
        if self.window != 1 or self.stride != VisualEncoder.model_fields["stride"].default:
            raise ValueError("imported features have no `window` or `stride`")
        return self


class ImportedAudio(Imported, AudioEncoder):
    max_missing: Share = 0.8  # many clips have no sound


def npy_files(folder: Path) -> list[Path]:
    """All .npy files under `folder`, except hidden ones."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if name.lower().endswith(".npy") and not name.startswith(".")]
    return sorted(file for file in found if file.is_file())
