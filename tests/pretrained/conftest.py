import numpy as np
import pytest

from avcap.core.clips import Source
from avcap.core.settings import validated
from avcap.media.writer import write_video
from avcap.settings.hardware import Hardware
from avcap.systems.catalog import open_models
from avcap.systems.folders import OpenOptions
from avcap.systems.predictor import Predictor


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


@pytest.fixture
def clips(tmp_path):
    """Three videos of a drifting picture."""
    paths = [tmp_path / f"{seed}.mp4" for seed in range(3)]
    for seed, path in enumerate(paths):
        picture = np.random.default_rng(seed).integers(256, size=(4, 6, 3), dtype=np.uint8).repeat(8, 0).repeat(8, 1)
        write_video(path, [np.roll(picture, 4 * i, axis=1) for i in range(6)], 6, None, 16_000)
    return paths


@pytest.fixture
def opened():
    return lambda *models, **options: open_models(models, validated(OpenOptions, options))


@pytest.fixture
def predict(opened):
    """Each file's caption, and the cause if it has none."""

    def run(files, *models, **options):
        predictor = Predictor(opened(*models, **options), Hardware(device="cpu", precision="float32"))
        return list(predictor.caption({str(file): Source(str(file)) for file in files}, {}).values())

    return run
