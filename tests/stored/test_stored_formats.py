"""What a release stored must open in every later one. Never write these files again: add a folder for a new version."""

from pathlib import Path

import pytest

from avcap.decoding.generate import generate
from avcap.formats.outputs import NbestFile
from avcap.kernels.runtime import Runtime
from avcap.models.trained_model import TrainedModel
from avcap.settings.captioner import SearchSettings
from avcap.systems.jobs import Inputs


@pytest.mark.parametrize("folder", sorted(Path(__file__).parent.glob("version*")), ids=lambda folder: folder.name)
def test_a_stored_model_gives_its_stored_lists_from_its_stored_features(folder):
    expected = NbestFile(folder / "nbest.jsonl")
    features = Inputs({}, [[folder / "m0.h5"], [folder / "m1.h5"]]).features(["a/b", "007"])
    search = SearchSettings(nbest=3, beam=50, max_words=2)
    for clip_id, found in generate(
        TrainedModel.load(folder / "model"), features, search, Runtime.start("cpu", "float32", 1)
    ):
        assert dict(found) == pytest.approx(dict(expected[clip_id]), abs=1e-4)
