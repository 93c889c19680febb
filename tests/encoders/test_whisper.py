"""Whisper's encoder against transformers' own."""

import numpy as np
import pytest
import torch
import transformers as hub
from hypothesis import given
from hypothesis import strategies as st

from avcap.core.clips import Source
from avcap.core.errors import UserError
from avcap.encoders.catalog import make_encoder
from avcap.encoders.waveforms import average_pool
from avcap.kernels.runtime import Runtime
from avcap.media.audio import read_audio


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    torch.manual_seed(0)
    sizes = {"d_model": 24, "encoder_layers": 2, "decoder_layers": 1, "encoder_ffn_dim": 32, "decoder_ffn_dim": 8}
    model = hub.WhisperForConditionalGeneration(hub.WhisperConfig(**sizes, num_mel_bins=128, init_std=0.2))
    model.save_pretrained(folder := tmp_path_factory.mktemp("whisper"))
    return folder


def ours(weights, samples, precision="float32", **settings):
    encoder = make_encoder(str(weights), {"frames_per_vector": 1, **settings})
    return torch.from_numpy(encoder.load(Runtime.start("cpu", precision, 1)).embed(samples))


@torch.inference_mode()
def theirs(weights, samples, seconds=30):
    """With the sound padded to `seconds`, and the table of positions cut to match."""
    encoder = hub.WhisperModel.from_pretrained(weights).encoder
    encoder.config.max_source_positions = encoder.embed_positions.num_embeddings = 50 * seconds
    processor = hub.WhisperFeatureExtractor(encoder.config.num_mel_bins, chunk_length=seconds)
    features = processor(samples / 32_768, sampling_rate=16_000, return_tensors="pt").input_features
    return encoder(features).last_hidden_state[0, : -(-len(samples) // 320)]


def noise(count):
    return np.random.default_rng(0).integers(-9000, 9000, count, dtype=np.int16)


@pytest.mark.parametrize(("count", "padded", "seconds"), [(1, False, 1), (47_000, False, 4), (47_000, True, 30)])
def test_only_the_states_of_real_sound_are_kept(tiny, count, padded, seconds):
    expected = theirs(tiny, noise(count), seconds)
    torch.testing.assert_close(ours(tiny, noise(count), padded=padded), expected, atol=1e-3, rtol=0)


def test_depth_gives_the_normalised_states_of_an_earlier_block(tiny):
    features = hub.WhisperFeatureExtractor(128)(noise(9600) / 32_768, sampling_rate=16_000, return_tensors="pt")
    states = hub.WhisperModel.from_pretrained(tiny).encoder(features.input_features, output_hidden_states=True)
    for depth, expected in [(1, torch.layer_norm(states.hidden_states[1], [24])), (2, states.last_hidden_state)]:
        found = ours(tiny, noise(9600), padded=True, depth=depth)
        torch.testing.assert_close(found, expected[0, :30], atol=1e-3, rtol=0)
    with pytest.raises(UserError, match="has 2 blocks, so `depth` cannot be 3"):
        ours(tiny, noise(9600), depth=3)


def test_long_sound_is_heard_30_seconds_at_a_time(tiny):
    samples = noise(31 * 16_000)
    expected = torch.cat([theirs(tiny, samples[:480_000]), theirs(tiny, samples[480_000:], 2)])
    torch.testing.assert_close(ours(tiny, samples), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize(("padded", "seconds"), [(False, 4), (True, 30)])
def test_real_weights_agree_with_float32(real_data, padded, seconds):
    samples = read_audio(Source(str(min(real_data.glob("grid/videos/**/*.mp*")))))[:48_000]
    expected = torch.stack([some.mean(0) for some in theirs("openai/whisper-tiny", samples, seconds).split(10)])
    vectors = ours("openai/whisper-tiny", samples, "auto", padded=padded, frames_per_vector=10)
    assert torch.cosine_similarity(vectors, expected).min() >= 0.999


@given(st.lists(st.integers(1, 9), min_size=1, max_size=5), st.integers(1, 12))
def test_averages_ignore_the_seams(lengths, count):
    states = torch.arange(2.0 * sum(lengths)).view(-1, 2)
    np.testing.assert_allclose(
        average_pool(states.split(lengths), count), [x.mean(0).tolist() for x in states.split(count)]
    )
