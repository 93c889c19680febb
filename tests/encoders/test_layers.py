"""The fused layers and the resizing against plain torch, with oneDNN and without it, as on a GPU."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torchvision.transforms.v2 import InterpolationMode
from torchvision.transforms.v2.functional import center_crop, resize

from avcap.encoders import layers
from avcap.encoders.c3d_network import PairedConvolution
from avcap.encoders.pixels import resizer
from avcap.runtime import Runtime


@pytest.fixture(params=[True, False], ids=["oneDNN", "plain"])
def runtime(request, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(layers, "uses_onednn", lambda _: request.param and torch.backends.mkldnn.is_available())
    return Runtime.start("cpu", "float32", 1)


@pytest.mark.parametrize("activation", layers.ACTIVATIONS)
def test_dense(runtime, activation):
    x, weight, bias = torch.randn(2, 5, 9)[:, :3], torch.randn(7, 9), torch.randn(7)
    expected = layers.ACTIVATIONS[activation][0](x @ weight.T + bias)
    torch.testing.assert_close(layers.Dense(weight, bias, runtime, activation)(x), expected, atol=1e-5, rtol=0)
    torch.testing.assert_close(layers.Dense(weight, None, runtime).added_to(expected, x), expected + x @ weight.T)


@pytest.mark.parametrize("kind", [layers.Convolution, PairedConvolution])
@pytest.mark.parametrize("frames", [2, 6])
def test_convolutions(runtime, kind, frames):
    x, weight, bias = torch.randn(2, frames, 5, 4, 3), torch.randn(8, 3, 3, 3, 3), torch.randn(8)
    expected = F.conv3d(x.movedim(-1, 1), weight, bias, padding=1).relu().movedim(1, -1)
    torch.testing.assert_close(kind(weight, bias, runtime)(x), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_halved_is_a_max_pool(dtype):
    x = torch.randn(2, 3, 6, 4).relu().to(dtype)
    assert torch.equal(layers.halved(x, (2, 3)), F.max_pool2d(x, 2))


sides = st.integers(2, 40)


@given(sides, sides, sides | st.tuples(sides, sides), st.tuples(sides, sides), st.sampled_from(["bilinear", "bicubic"]))
def test_resizing_is_torchvisions(height, width, size, crop, mode):
    frame = torch.randint(256, (height, width, 3), dtype=torch.uint8).permute(2, 0, 1)
    expected = center_crop(resize(frame, size, InterpolationMode(mode), antialias=True), crop)
    assert (resizer(size, crop, mode)(frame).int() - expected).abs().max() <= 1
