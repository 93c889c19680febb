"""The tuned path against each network's own float32 form, with real weights from the hub."""

import h5py
import numpy as np
import pytest
import torch
from PIL import Image

import avcap
from avcap.core.clips import Source
from avcap.datasets.demo import demo_scenes
from avcap.datasets.demo_render import render_scene
from avcap.encoders.catalog import make_encoder
from avcap.encoders.hub import hub_folder
from avcap.encoders.windows import read_windows
from avcap.media.pixels import Pixels

pytestmark = pytest.mark.slow


def torchvision_vgg16():
    from safetensors.torch import load_file
    from torchvision import models, transforms

    # timm hosts torchvision's weights, with the fully connected layers as convolutions.
    weights = load_file(hub_folder("timm/vgg16.tv_in1k", "model.safetensors") / "model.safetensors")
    with torch.device("meta"):
        network = models.vgg16().eval()
    for theirs, ours in {
        "pre_logits.fc1": "classifier.0",
        "pre_logits.fc2": "classifier.3",
        "head.fc": "classifier.6",
    }.items():
        weights[f"{ours}.weight"] = weights.pop(f"{theirs}.weight").flatten(1)
        weights[f"{ours}.bias"] = weights.pop(f"{theirs}.bias")
    network.load_state_dict(weights, assign=True)
    network.classifier = network.classifier[:5]
    normalise = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    prepare = transforms.Compose([transforms.Resize((224, 224)), transforms.ToTensor(), normalise])
    return lambda images: network(prepare(images[0])[None])


def hub_xclip():
    from transformers import AutoImageProcessor, XCLIPModel

    name = "microsoft/xclip-base-patch32"
    processor, network = AutoImageProcessor.from_pretrained(name), XCLIPModel.from_pretrained(name).eval()
    return lambda images: network.get_video_features(**processor(images, return_tensors="pt")).pooler_output


def hub_siglip2():
    from transformers import AutoImageProcessor, SiglipVisionModel

    name = "google/siglip2-base-patch16-224"
    processor, network = AutoImageProcessor.from_pretrained(name), SiglipVisionModel.from_pretrained(name).eval()
    return lambda images: network(**processor(images, return_tensors="pt")).pooler_output


def timm_resnet():
    import timm

    network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    return lambda images: network(prepare(images[0])[None])


@pytest.fixture(params=["synthetic", "real"])
def clips(request, tmp_path):
    if request.param == "synthetic":
        return [render_scene(scene, tmp_path) for scene in demo_scenes()[:2]]
    data = request.getfixturevalue("real_data")
    return [
        *sorted(data.glob("msrvtt/clips/*"))[:3],
        min(data.glob("msvd/clips/*")),
        data / "media/media3__sample_portrait.mp4",
    ]


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("vgg16", torchvision_vgg16),
        ("xclip", hub_xclip),
        ("siglip2", hub_siglip2),
        ("timm/resnet18.a1_in1k", timm_resnet),
    ],
)
def test_features_agree_with_the_float32_reference(name, reference, clips, tmp_path):
    assert avcap.features(clips, name, tmp_path / "out.h5", max_vectors=2) == {}
    embed, encoder = reference(), make_encoder(name, {"max_vectors": 2})
    pixels = Pixels(keeps_shape=encoder.keeps_shape)
    cosines = []
    with h5py.File(tmp_path / "out.h5") as stored, torch.inference_mode():
        for clip in clips:
            windows = read_windows(Source(str(clip)), encoder, lambda frame: Image.fromarray(pixels(frame)))
            expected = torch.cat([embed(images) for images in windows])
            assert stored[clip.stem].shape == expected.shape
            cosines += torch.cosine_similarity(torch.from_numpy(stored[clip.stem][()]), expected).tolist()
    print(f"{name}: least cosine {min(cosines):.5f}")
    assert np.min(cosines) >= 0.999
