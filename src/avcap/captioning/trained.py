"""A system that the workflow trained."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from avcap.captioning.model import Describe, Model
from avcap.captioning.stored import fitting, stored_encoder
from avcap.core.fingerprints import file_digest
from avcap.core.settings import validated
from avcap.formats.model_folder import reading
from avcap.formats.outputs import Hypothesis
from avcap.kernels.runtime import Runtime
from avcap.models.batch import ClipFeatures
from avcap.models.trained_model import DESCRIPTION, SEARCH, WEIGHTS, TrainedModel
from avcap.search.generate import generate
from avcap.settings.captioner import SearchSettings


class Trained(Model):
    def __init__(self, folder: Path, search: Mapping[str, Any], trust_code: bool) -> None:
        self._folder = folder
        with reading(folder, DESCRIPTION):
            self._system = _checked(TrainedModel.load(folder))
            training = json.loads((folder / DESCRIPTION).read_bytes()).get("training", {})
            self.precision = "float32" if training.get("precision") == "float32" else "auto"
            recorded = json.loads((folder / SEARCH).read_bytes()) if (folder / SEARCH).exists() else {}
            self._search = validated(SearchSettings, recorded | dict(search))
            self.encoders = [stored_encoder(folder, entry.features, trust_code) for entry in self._system.inputs]
        self.identity = [file_digest(folder / DESCRIPTION), file_digest(folder / WEIGHTS), self._search]

    def load(self, runtime: Runtime) -> Describe:
        captioner = self._system.captioner.to(runtime.device)
        widths = [(entry.name, entry.width) for entry in self._system.inputs]

        def describe(clips: Mapping[str, ClipFeatures]) -> Iterator[tuple[str, list[Hypothesis]]]:
            reduced = {i: captioner.reduce(fitting(self._folder, own, widths)) for i, own in clips.items()}
            return generate(self._system, reduced, self._search, runtime)

        return describe


def _checked(system: TrainedModel) -> TrainedModel:
    if not all(isinstance(word, str) for word in system.vocabulary.words):
        raise ValueError("its vocabulary is not a list of words")
    if not all(tensor.isfinite().all() for tensor in system.captioner.state_dict().values()):
        raise ValueError("its weights are not all finite")
    return system
