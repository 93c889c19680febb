import shutil
from functools import partial

import numpy as np
import pytest
import torch
from builders import TINY

import avcap
from avcap.encoders.catalog import make_encoder
from avcap.media.writer import write_video
from avcap.models.trained_model import Input, TrainedModel
from avcap.models.vocabulary import Vocabulary
from avcap.settings.captioner import ModelSettings, Reading

WIDTHS = {"toy_encoders:Colour": 48, "mfcc": 260}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def make_model(tmp_path):
    """Saves a small system with seeded weights, large enough that its captions depend on the clip."""

    def make(name="model", encoders=("toy_encoders:Colour",), seed=0, words=tuple("abcdefgh")):
        torch.manual_seed(seed)
        inputs = [
            Input(name=x, width=WIDTHS[x], features=make_encoder(x, {}).feature_settings("auto"), reading=Reading())
            for x in encoders
        ]
        system = TrainedModel.untrained(inputs, Vocabulary(words), ModelSettings(**TINY))
        for key, tensor in system.captioner.state_dict().items():
            tensor.normal_(1 if key.endswith("scale") else 0, 1)
        system.save(tmp_path / name, {"precision": "float32"})
        (tmp_path / name / "search.json").write_text('{"beam": 4, "nbest": 4, "max_words": 6}')
        return tmp_path / name

    return make


@pytest.fixture
def make_video(tmp_path):
    """Writes a video of scenes, each a seed for its picture and a length in seconds. The picture drifts."""

    def make(name, scenes=((0, 1),), fps=6, sound=None):
        frames = []
        for seed, seconds in scenes:
            picture = (
                np.random.default_rng(seed).integers(256, size=(4, 4, 3), dtype=np.uint8).repeat(8, 0).repeat(8, 1)
            )
            frames += [np.roll(picture, i, axis=1) for i in range(round(seconds * fps))]
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        write_video(tmp_path / "made.mp4", frames, fps, sound, 16_000)
        return shutil.move(tmp_path / "made.mp4", tmp_path / name).relative_to(tmp_path)

    return make


@pytest.fixture
def caption(make_model):
    return partial(avcap.caption, models=make_model(), trust_code=True, device="cpu", threads=1)


@pytest.fixture
def videos(make_video):
    return [make_video(f"videos/{number}.mp4", [(number, 1)]) for number in range(5)]


@pytest.fixture
def batches(monkeypatch):
    """The sources of each batch that is captioned. A batch has two."""
    from avcap.systems.predictor import Predictor
    from avcap.systems.trained import TrainedSystem

    seen, original = [], Predictor.caption

    def caption(self, sources, frame_counts):
        if len(seen) == getattr(caption, "stop_at", None):
            raise KeyboardInterrupt
        seen.append(list(sources.values()))
        return original(self, sources, frame_counts)

    monkeypatch.setattr(Predictor, "caption", caption)
    monkeypatch.setattr(TrainedSystem, "clips_at_once", 2)
    return seen
