"""Models by name against transformers' own processor and model: tiny random ones, and real ones from the hub."""

import json
import subprocess
import sys

import h5py
import numpy as np
import pytest
import torch
import transformers as hub
from PIL import Image

import avcap
from avcap.core.clips import Source
from avcap.core.errors import UserError
from avcap.datasets.demo import demo_scenes
from avcap.datasets.demo_render import render_scene
from avcap.encoders.catalog import encoder_from_features, make_encoder
from avcap.encoders.windows import read_windows
from avcap.kernels.runtime import Runtime
from avcap.media.audio import read_audio
from avcap.media.pixels import Pixels

pytestmark = pytest.mark.slow
TINY = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
SEEING = TINY | {"image_size": 32, "patch_size": 8}
TEXT = TINY | {"vocab_size": 50}
SQUASH = {"size": {"height": 32, "width": 32}}
CROP = {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}}
ACROSS = {"mit_hidden_size": 16, "mit_intermediate_size": 24, "mit_num_attention_heads": 2, "num_frames": 4}
CONVOLVING = TINY | {"conv_dim": (8,) * 7, "num_conv_pos_embedding_groups": 4}
CLAP = {"patch_embeds_hidden_size": 8, "hidden_size": 64, "depths": [1] * 4, "num_attention_heads": [2] * 4}

# By kind: the model, its processor, and the way to its vectors.
VISUAL = {
    "clip": lambda: (
        hub.CLIPModel(hub.CLIPConfig(text_config=TEXT, vision_config=SEEING, projection_dim=16)),
        hub.CLIPImageProcessor(**CROP),
        lambda model, x: model.get_image_features(**x).pooler_output,
    ),
    "siglip": lambda: (
        hub.SiglipModel(hub.SiglipConfig(text_config=TEXT, vision_config=SEEING | {"image_size": 36})),
        hub.SiglipImageProcessor(size={"height": 36, "width": 36}),
        lambda model, x: model.get_image_features(**x).pooler_output,
    ),
    "vit": lambda: (
        hub.ViTForImageClassification(hub.ViTConfig(**SEEING)),
        hub.ViTImageProcessor(**SQUASH),
        lambda model, x: model.vit(**x).last_hidden_state[:, 0],
    ),
    "resnet": lambda: (
        hub.ResNetForImageClassification(hub.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])),
        hub.ConvNextImageProcessor(size={"shortest_edge": 32}),
        lambda model, x: model.resnet(**x).pooler_output.flatten(1),
    ),
    "videomae": lambda: (
        hub.VideoMAEForVideoClassification(hub.VideoMAEConfig(**SEEING, num_frames=4)),
        hub.VideoMAEImageProcessor(**CROP),
        lambda model, x: model.videomae(**x).last_hidden_state.mean(1),
    ),
    "timesformer": lambda: (
        hub.TimesformerForVideoClassification(hub.TimesformerConfig(**SEEING, num_frames=4)),
        hub.VideoMAEImageProcessor(**CROP),
        lambda model, x: model.timesformer(**x).last_hidden_state[:, 0],
    ),
    "vivit": lambda: (
        hub.VivitForVideoClassification(hub.VivitConfig(**TINY, image_size=32, tubelet_size=[2, 8, 8], num_frames=4)),
        hub.VivitImageProcessor(**CROP),
        lambda model, x: model.vivit(**x).last_hidden_state[:, 0],
    ),
    "xclip": lambda: (
        hub.XCLIPModel(hub.XCLIPConfig(text_config=TEXT, vision_config=SEEING | ACROSS, projection_dim=16)),
        hub.VideoMAEImageProcessor(**CROP),
        lambda model, x: model.get_video_features(**x).pooler_output,
    ),
}
AUDIO = {
    "wav2vec2": lambda: (
        hub.Wav2Vec2ForCTC(hub.Wav2Vec2Config(**CONVOLVING)),
        hub.Wav2Vec2FeatureExtractor(),
        lambda model, x: in_tens(model.wav2vec2(**x).last_hidden_state[0]),
    ),
    "hubert": lambda: (
        hub.HubertModel(hub.HubertConfig(**CONVOLVING)),
        hub.Wav2Vec2FeatureExtractor(return_attention_mask=True),
        lambda model, x: in_tens(model(**x).last_hidden_state[0]),
    ),
    "ast": lambda: (
        hub.ASTForAudioClassification(hub.ASTConfig(**TINY)),
        hub.ASTFeatureExtractor(),
        lambda model, x: model.audio_spectrogram_transformer(**x).pooler_output,
    ),
    "clap": lambda: (
        hub.ClapModel(hub.ClapConfig(text_config=TEXT, audio_config=CLAP, projection_dim=16)),
        hub.ClapFeatureExtractor(truncation="rand_trunc"),
        lambda model, x: model.get_audio_features(**x).pooler_output,
    ),
    "fused clap": lambda: (
        hub.ClapModel(hub.ClapConfig(text_config=TEXT, audio_config=CLAP | {"enable_fusion": True})),
        hub.ClapFeatureExtractor(),
        lambda model, x: model.get_audio_features(**x).pooler_output,
    ),
}


def in_tens(states):
    return torch.stack([some.mean(0) for some in states.split(10)])


def saved(kind, folder, **options):
    torch.manual_seed(0)
    model, processor, vectors = (VISUAL | AUDIO)[kind]()
    with torch.no_grad():
        for tensor in model.parameters():  # biases begin as zeros, which would hide a lost one
            tensor += 0.05 * torch.randn_like(tensor)
    model.eval().save_pretrained(folder, **options)
    processor.save_pretrained(folder)
    return processor, lambda given: vectors(model, given)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return render_scene(demo_scenes()[0], tmp_path_factory.mktemp("clip"))


def stored(clip, model, folder, **settings):
    assert avcap.features([clip], str(model), folder / "out.h5", **settings) == {}
    with h5py.File(folder / "out.h5") as file:
        return torch.from_numpy(file[clip.stem][()])


@torch.inference_mode()
def expected(clip, encoder, processor, vectors):
    if encoder.modality == "audio":
        wave = read_audio(Source(str(clip)), processor.sampling_rate)[:] / np.float32(32_768)
        return vectors(processor(wave, sampling_rate=processor.sampling_rate, return_tensors="pt").to(torch.float32))
    pixels = Pixels()
    windows = read_windows(Source(str(clip)), encoder, lambda frame: Image.fromarray(pixels(frame)))
    return torch.cat([vectors(processor(images, return_tensors="pt")) for images in windows])


@pytest.mark.parametrize("kind", VISUAL | AUDIO)
def test_a_tiny_model_gives_what_transformers_gives(kind, clip, tmp_path):
    processor, vectors = saved(kind, tmp_path / "model")
    reference = expected(clip, make_encoder(str(tmp_path / "model"), {}), processor, vectors)
    ours = stored(clip, tmp_path / "model", tmp_path, precision="float32", threads=2)
    torch.testing.assert_close(ours, reference, atol=1e-3, rtol=1e-3)


REAL = {
    "google/vit-base-patch16-224": lambda output: output.last_hidden_state[:, 0],
    "facebook/dinov2-small": lambda output: output.pooler_output,
    "microsoft/resnet-50": lambda output: output.pooler_output.flatten(1),
    "facebook/wav2vec2-base-960h": lambda output: in_tens(output.last_hidden_state[0]),
}


@pytest.mark.parametrize("name", REAL)
def test_a_real_model_agrees_with_its_float32_form(name, real_data, tmp_path):
    is_audio = "wav2vec2" in name
    clip = min(real_data.glob("grid/videos/**/*.mp*" if is_audio else "msrvtt/clips/*"))
    settings = {} if is_audio else {"max_vectors": 3}
    ours = stored(clip, name, tmp_path, **settings)
    processor = (hub.AutoFeatureExtractor if is_audio else hub.AutoImageProcessor).from_pretrained(name)
    model = hub.AutoModel.from_pretrained(name, use_safetensors=True).eval()
    reference = expected(clip, make_encoder(name, settings), processor, lambda given: REAL[name](model(**given)))
    assert torch.cosine_similarity(ours, reference).min() >= 0.999


@pytest.mark.parametrize(("seconds", "vectors"), [(0.001, 1), (10, 1), (10.1, 2), (25, 3)])
def test_a_pooling_model_gives_a_vector_for_each_stretch(seconds, vectors, tmp_path):
    saved("clap", tmp_path)
    encoder = make_encoder(str(tmp_path), {})
    samples = np.random.default_rng(0).integers(-9000, 9000, round(seconds * encoder.rate_hz), dtype=np.int16)
    network = encoder.load(Runtime.start("cpu", "auto", 1))
    assert network.embed(samples).shape == (vectors, 16)
    np.testing.assert_array_equal(network.embed(samples), network.embed(samples))  # a longer one is cut at random


def test_planning_needs_no_torch_and_stored_settings_need_no_files(tmp_path):
    saved("clap", tmp_path / "clap")
    saved("videomae", tmp_path / "videomae")
    program = """
import json, sys
from avcap.encoders.catalog import make_encoder
print(json.dumps([make_encoder(name, {}).feature_settings("auto") for name in ("clap", "./videomae/")]))
assert not {"torch", "transformers"} & set(sys.modules)
"""
    printed = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, check=True).stdout
    sound, video = map(encoder_from_features, settings := json.loads(printed))
    assert (sound.modality, sound.rate_hz, video.modality, video.frames_per_window) == ("audio", 48_000, "video", 4)
    assert [sound.feature_settings("auto"), video.feature_settings("auto")] == settings


@pytest.mark.parametrize("kind", ["siglip", "vit"])
def test_weights_may_be_in_shards(kind, clip, tmp_path):
    for name, options in {"whole": {}, "shards": {"max_shard_size": "20KB"}}.items():
        saved(kind, tmp_path / name, **options)
    assert (tmp_path / "shards/model.safetensors.index.json").exists()
    assert torch.equal(*(stored(clip, tmp_path / name, tmp_path / name) for name in ("whole", "shards")))


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def with_own_code(folder):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    edit(folder / "config.json", model_type="own", auto_map={"AutoConfig": "own.Config", "AutoModel": "own.Model"})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (with_own_code, "own code is never run"),
        (lambda at: (at / "model.safetensors").rename(at / "pytorch_model.bin"), "Only safetensors"),
        (lambda at: (at / "model.safetensors").write_text("<html>"), "Cannot use"),
        (lambda at: (at / "preprocessor_config.json").unlink(), "no preprocessing for images, video or sound"),
        (lambda at: (at / "config.json").write_text("{"), "Cannot read"),
        (lambda at: edit(at / "config.json", num_hidden_layers=3), "its weights lack"),
        (lambda at: edit(at / "preprocessor_config.json", size={"shortest_edge": 32}), "pictures of one size"),
    ],
)
def test_an_unsupported_model_is_explained(spoil, message, tmp_path):
    saved("vit", tmp_path)
    spoil(tmp_path)
    with pytest.raises(UserError, match=message):
        make_encoder(str(tmp_path), {}).fetch()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["siglip2", "whisper", "xclip"])
def test_weights_of_another_type_are_refused(name, tmp_path):
    saved("vit", tmp_path)
    with pytest.raises(UserError, match="of the type 'vit'"):
        make_encoder(name, {"weights": str(tmp_path)}).fetch()
