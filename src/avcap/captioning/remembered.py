"""A memory, from the workflow or from `avcap memory`."""

from pathlib import Path

import torch

from avcap.captioning.model import Describe, Model
from avcap.captioning.stored import fitting, stored_encoder
from avcap.core.fingerprints import file_digest
from avcap.formats.model_folder import reading
from avcap.kernels.runtime import Runtime
from avcap.retrieval.folder import DESCRIPTION, VECTORS, load_memory


class Remembered(Model):
    def __init__(self, folder: Path, trust_code: bool) -> None:
        self._folder = folder
        with reading(folder, DESCRIPTION):
            self._memory = load_memory(folder)
            self.encoders = [stored_encoder(folder, space.features, trust_code) for space in self._memory.spaces]
            self.precision = "float32" if self._memory.spaces[0].features["precision"] == "float32" else "auto"
        self.identity = [file_digest(folder / DESCRIPTION), file_digest(folder / VECTORS)]

    def load(self, runtime: Runtime) -> Describe:
        widths = [(space.name, len(space.usual)) for space in self._memory.spaces]
        return lambda clips: self._memory.retrieve(
            {i: fitting(self._folder, own, widths) for i, own in clips.items()}, runtime, torch.get_num_threads()
        )
