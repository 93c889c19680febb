from dataclasses import replace

import numpy as np
import pytest
import torch
from builders import counting_video, frame_number, tiny_system

from avcap.core.clips import Source
from avcap.decoding.explain import modality_attention, vector_times
from avcap.encoders.catalog import make_encoder
from avcap.encoders.windows import read_windows
from avcap.kernels.runtime import Runtime
from avcap.media.frames import FPS
from avcap.media.pixels import Pixels


@pytest.mark.parametrize("settings", [{"stride": 16}, {"stride": 5, "max_vectors": 3}, {"window": 15, "stride": 7}])
def test_a_vectors_time_is_that_of_the_frame_in_its_middle(tmp_path, settings):
    encoder, source = make_encoder("vgg16", settings), Source(str(counting_video(tmp_path / "clip.mp4", 70)))
    seen = [frame_number(pixels) / FPS for (pixels,) in read_windows(source, encoder, Pixels())]
    assert vector_times(encoder, len(seen), 70 / FPS) == pytest.approx(seen)


def test_vectors_of_sound_share_the_clip():
    assert vector_times(make_encoder("mfcc", {}), 4, 2.0) == [0.25, 0.75, 1.25, 1.75]


@pytest.mark.parametrize("fusion", ["attention", "naive"])
def test_the_moment_follows_the_vector_that_draws_the_attention(fusion):
    system = tiny_system(("none", "none"), fusion=fusion)
    models = [{"model": "vgg16", "stride": 24}, {"model": "mfcc"}]
    inputs = [x.model_copy(update={"features": own}) for x, own in zip(system.inputs, models, strict=True)]
    system = replace(system, inputs=inputs)
    with torch.no_grad():  # so that the largest vector wins, whatever the word
        for k in range(2):
            system.captioner.preparations[k].scale.fill_(1)
            system.captioner.V_A[k].weight.fill_(1)
            system.captioner.w_A[k].weight.fill_(1)

    def loud_at(place, length, width):
        return np.where(np.arange(length)[:, None] == place, 50, -50).astype(np.float32) * np.ones(width, np.float32)

    features = {"long": [loud_at(3, 5, 3), loud_at(1, 10, 4)], "mute": [loud_at(0, 2, 3), None]}
    features["still"] = [loud_at(0, 1, 3), None]
    lengths = {"video": {"long": 5, "mute": 2, "still": 1 / FPS}, "audio": {"long": 5, "mute": 0, "still": 0}}
    captions = {"long": "w0 w1", "mute": "w2", "still": "w3"}
    long, mute, still = modality_attention(system, features, captions, Runtime.start("cpu", "float32", 1), lengths)
    assert [own["moments"] for own in (long, mute, still)] == [{"m0": [3, 3], "m1": [0.75, 0.75]}, {"m0": [0]}, {}]
    assert long["peaks"] == {"m0": [1, 1], "m1": [1, 1]}
    assert list(long["attention"]) == (["m0", "m1"] if fusion == "attention" else [])
