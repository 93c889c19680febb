import numpy as np
import pytest
import python_speech_features as reference
from hypothesis import example, given, settings
from hypothesis import strategies as st

from avcap.core.errors import UserError
from avcap.encoders.catalog import make_encoder


def noise(samples):
    return np.random.default_rng(samples).integers(-9000, 9000, samples, dtype=np.int16)


@settings(max_examples=15)
@given(st.integers(1, 40_000), st.sampled_from([4, 20]))
@example(2048 * 400 + 400, 20)  # at the seam between two stretches
@example(2048 * 400 + 401, 20)
def test_mfcc_joins_the_frames_of_python_speech_features(samples, joined):
    expected = reference.mfcc(noise(samples), 16_000, 0.05, 0.025, nfft=1024)
    vectors = make_encoder("mfcc", {"frames_per_vector": joined}).load(None).embed(noise(samples))
    assert vectors.shape == (-(-len(expected) // joined), 13 * joined)
    np.testing.assert_allclose(vectors.reshape(-1, 13)[: len(expected)], expected, atol=1e-4)


def test_boaw_frames_have_deltas_and_delta_deltas():
    frames = reference.mfcc(noise(8000), 8000, 0.025, 0.01, nfft=256)
    slopes = reference.delta(frames, 2)
    vectors = make_encoder("boaw", {}).load(None).embed(noise(8000))
    np.testing.assert_allclose(vectors, np.hstack([frames, slopes, reference.delta(slopes, 2)]), atol=1e-4)


@pytest.mark.parametrize("name", ["mfcc", "boaw"])
def test_digital_silence_is_finite(name):
    assert np.isfinite(make_encoder(name, {}).load(None).embed(np.zeros(1600, np.int16))).all()


@given(st.integers(1, 6), st.integers(1, 5), st.integers(0, 99))
def test_augmenting_delays_and_offsets_the_frames_and_loses_none(stacked, count, seed):
    frames = np.arange(13.0 * stacked * count, dtype=np.float32).reshape(-1, 13)
    encoder = make_encoder("mfcc", {"frames_per_vector": stacked})
    varied = encoder.augmented(frames.reshape(count, -1), np.random.default_rng(seed))
    assert varied.dtype == np.float32 and varied.shape in [(count, 13 * stacked), (count + 1, 13 * stacked)]
    offsets = np.unique(varied.reshape(-1, 13), axis=0) - frames
    assert offsets.any()
    np.testing.assert_allclose(offsets - offsets[0], 0, atol=1e-3)


def test_an_encoder_with_no_augmentation_refuses_the_setting():
    with pytest.raises(UserError, match="boaw has no augmentation"):
        make_encoder("boaw", {"augment": True})
