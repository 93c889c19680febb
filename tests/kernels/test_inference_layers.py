"""The layers for inference against plain torch, on each path that this processor has."""

import pytest
import torch
import torch.nn.functional as F

from avcap.kernels.attention import attend, two_products
from avcap.kernels.convolutions import convolution, max_pool
from avcap.kernels.layers import Dense, Residual
from avcap.kernels.logits import group_maxima_and_logsumexp
from avcap.kernels.probe import has_onednn
from avcap.kernels.products import ACTIVATIONS, ONEDNN
from avcap.kernels.runtime import Runtime

ERRORS = {"float32": 1e-5, "int16": 3e-3, "bfloat16": 0.02}


@pytest.fixture(params=["auto", "float32", "oneDNN", "plain"])
def runtime(request, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setenv("AVCAP_PLAIN", str(int(request.param == "plain")))
    runtime = Runtime.start("cpu", "auto" if request.param in ("auto", "plain") else "float32", 2)
    if request.param != "oneDNN":
        return runtime
    if not has_onednn(torch.float32):
        pytest.skip("oneDNN does not run here")
    return Runtime(runtime.device, torch.float32, ONEDNN)


def assert_near(found, expected, runtime):
    assert found.shape == expected.shape
    assert (found - expected).norm() <= ERRORS[runtime.precision] * expected.norm()


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_dense(runtime, activation):
    x, weight, bias = torch.randn(2, 5, 9)[:, :3], torch.randn(7, 9), torch.randn(7)
    expected, own = ACTIVATIONS[activation](x @ weight.T + bias), x.to(runtime.dtype)
    assert_near(Dense(weight, bias, runtime, activation)(own), expected, runtime)
    assert_near(expected + Residual(Dense(weight, None, runtime), own), expected + x @ weight.T, runtime)


@pytest.mark.parametrize("channels", [3, 32])
@pytest.mark.parametrize("sides", [(1, 1), (8, 4), (23, 14), (2, 5, 4), (6, 7, 7)])
def test_convolutions(runtime, channels, sides):
    x, weight, bias = torch.randn(3, *sides, channels), torch.randn(64, channels, *[3] * len(sides)), torch.randn(64)
    expected = (F.conv2d if len(sides) == 2 else F.conv3d)(x.movedim(-1, 1), weight, bias, padding=1)
    convolve = convolution(weight, bias, runtime)
    for images in (3, 1):
        assert_near(convolve(x[:images].to(runtime.dtype)), expected[:images].relu().movedim(1, -1), runtime)


@pytest.mark.parametrize(("queries", "keys", "size"), [(1, 1, 4), (1, 50, 64), (53, 53, 20), (7, 130, 64)])
def test_attention(runtime, queries, keys, size):
    q, k, v = torch.randn(2, keys, 9 * size).chunk(3, -1)
    q = q[:, :queries] * size**-0.5
    expected = F.scaled_dot_product_attention(*(x.unflatten(2, (3, -1)).transpose(1, 2) for x in (q, k, v)), scale=1)
    found = attend(*(x.to(runtime.dtype) for x in (q, k, v)), 3, runtime)
    assert_near(found, expected.transpose(1, 2).flatten(2), runtime)


@pytest.mark.parametrize(("is_causal", "queries"), [(False, 7), (True, 7), (True, 1)])
def test_two_products_are_attention(is_causal, queries):
    torch.manual_seed(0)
    module, query, (key, value) = torch.nn.Module(), torch.randn(2, 6, queries, 4), torch.randn(2, 2, 2, 7, 4)
    module.is_causal = is_causal
    expected = F.scaled_dot_product_attention(query, key, value, is_causal=is_causal and queries > 1, enable_gqa=True)
    torch.testing.assert_close(two_products(module, query, key, value, None, 0.5)[0], expected.transpose(1, 2))


@pytest.mark.parametrize(("words", "groups"), [(1, 1), (33, 2), (64, 2), (1000, 32), (1061, 34)])
def test_peaks_and_logsumexp(runtime, words, groups):
    logits = (10 * torch.randn(5, words + 4) - 50)[:, 4:]
    with runtime.autocast():
        peaks, sums = group_maxima_and_logsumexp(logits, groups)
    assert torch.equal(peaks, torch.stack([logits[:, group::groups].amax(1) for group in range(groups)], 1))
    torch.testing.assert_close(sums, logits.logsumexp(1, keepdim=True), atol=2e-5, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_halved_is_a_max_pool(dtype):
    x = torch.randn(2, 3, 6, 4).relu().to(dtype)
    assert torch.equal(max_pool(x, (2, 3)), F.max_pool2d(x, 2))
