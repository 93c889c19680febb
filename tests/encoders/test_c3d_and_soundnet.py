"""Both networks against plain forms of their published definitions, with stand-in weights."""

from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from weight_files import C3D_LAYERS, SOUNDNET_LAYERS, c3d_weights, save_c3d, save_soundnet, soundnet_weights

from avcap.core.errors import UserError
from avcap.encoders.catalog import make_encoder
from avcap.kernels.runtime import Runtime

pytestmark = pytest.mark.slow


def loaded(name, path, precision="float32"):
    return make_encoder(name, {"weights": str(path)}).load(Runtime.start("cpu", precision, 2))


def plain_c3d(weights, crops):
    x = (crops[:, [2, 1, 0]] - torch.tensor([90.25, 97.66, 101.41])[:, None, None]).transpose(0, 1)[None]
    for name in C3D_LAYERS:
        x = F.conv3d(x, weights[f"conv{name}.weight"], weights[f"conv{name}.bias"], padding=1).relu()
        if name == "5b":  # Caffe's last window hangs over the far edge
            x = F.pad(x, (0, 1, 0, 1))
        if not name.endswith("a"):
            x = F.max_pool3d(x, (1, 2, 2) if name == "1" else 2)
    return F.linear(x.flatten(1), weights["fc6.weight"], weights["fc6.bias"]).relu()


@pytest.mark.parametrize(("file", "precision", "error"), [("c3d.pickle", "float32", 1e-4), ("c3d.pth", "auto", 0.02)])
@torch.inference_mode()
def test_c3d_follows_its_definition(tmp_path, file, precision, error):
    weights = c3d_weights()
    frames = F.interpolate(255 * torch.rand(16, 3, 6, 8), (240, 320), mode="bilinear").to(torch.uint8)
    network = loaded("c3d", save_c3d(tmp_path / file, weights), precision)
    crops = torch.stack([network.resize(x) for x in frames])
    assert (crops - F.interpolate(frames.float(), (128, 171), mode="bilinear")[..., 8:120, 29:141]).abs().max() <= 1.1
    ours, expected = network.embed(crops[None]), plain_c3d(weights, crops)
    assert (ours - expected).norm() / expected.norm() < error


def plain_soundnet(weights, samples):
    x = torch.from_numpy(samples / 32768 * 256).float().view(1, 1, -1, 1)
    for n, (_, kernel) in enumerate(SOUNDNET_LAYERS, 1):
        x = F.conv2d(x, weights[f"conv{n}.weight"], weights[f"conv{n}.bias"], (2, 1), (kernel // 2, 0))
        statistics = [weights[f"batchnorm{n}.{name}"] for name in ("running_mean", "running_var", "weight", "bias")]
        x = F.max_pool2d(F.batch_norm(x, *statistics, eps=1e-5).relu(), ({1: 8, 2: 8, 5: 4}.get(n, 1), 1))
    return x[0, :, :, 0].T.numpy()


@pytest.mark.parametrize(
    ("file", "length", "vectors"),
    [("a.npy", 1_476_864, 46), ("a.pth", 2_199_168, 68), ("a.t7", 4574, 1), ("a.zip", 64 * 32_768 + 1, 65)],
)
def test_soundnet_follows_its_definition(tmp_path, file, length, vectors):
    weights = soundnet_weights()
    samples = np.random.default_rng(0).integers(-20_000, 20_000, length, dtype=np.int16)
    ours = loaded("soundnet", save_soundnet(tmp_path / file, weights)).embed(samples)
    assert ours.shape == (vectors, 1024)
    np.testing.assert_allclose(ours, plain_soundnet(weights, samples), atol=1e-5 * ours.max())


def test_soundnet_pads_sound_that_is_too_short(tmp_path):
    network = loaded("soundnet", save_soundnet(tmp_path / "a.pth", soundnet_weights()))
    assert network.embed(np.ones(10, np.int16)).shape == (1, 1024)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(("file", "save"), [("a.pth", lambda path, x: torch.save(x, path)), ("a.npy", np.save)])
def test_code_in_a_weights_file_does_not_run(tmp_path, file, save):
    save(tmp_path / file, {"conv1": Trap(tmp_path / "ran")})
    with pytest.raises(UserError, match="not a plain file of weights"):
        loaded("soundnet", tmp_path / file)
    assert not (tmp_path / "ran").exists()


def test_a_wrong_file_is_explained_with_where_to_get_the_right_one(tmp_path):
    weights = soundnet_weights()
    (tmp_path / "page.t7").write_text("<html>Not found</html>")
    cases = [
        ("c3d", tmp_path / "missing.pth", "missing.pth"),
        ("c3d", save_soundnet(tmp_path / "other.pth", weights), "has the shape|has no"),
        ("soundnet", tmp_path / "page.t7", "not a Torch7 file"),
        ("soundnet", save_soundnet(tmp_path / "a.pth", weights | {"batchnorm1.running_var": torch.ones(16)}), "never"),
    ]
    for name, path, cause in cases:
        with pytest.raises(UserError, match=f"({cause}).*Set the encoder's `weights`.*https://"):
            make_encoder(name, {"weights": str(path)}).fetch()
