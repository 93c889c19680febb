"""Which path runs, and that the tuned one gives what the plain one gives."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest
import torch
from builders import counting_video, random_clips, tiny_system
from tiny_towers import save_siglip

import avcap
from avcap.decoding.generate import generate
from avcap.formats.store import Store
from avcap.kernels import host, probe
from avcap.kernels.limits import allows
from avcap.kernels.products import ONEDNN, PLAIN
from avcap.kernels.runtime import Runtime
from avcap.settings.captioner import SearchSettings, TrainingSettings
from avcap.training.examples import Examples
from avcap.training.trainer import Trainer

CAPS = ("ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA", "ATEN_CPU_CAPABILITY", "AVCAP_PLAIN")


@pytest.fixture
def uncapped(monkeypatch):
    for name in CAPS:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def with_bfloat16(uncapped, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(probe, "_has_avx512_bf16", lambda: True)
    monkeypatch.setattr(probe, "_onednn_works", lambda dtype: True)
    assert Runtime.start("cpu", "auto", 1).precision == "bfloat16"


@pytest.mark.parametrize(
    ("name", "value", "allowed"),
    [
        ("ONEDNN_MAX_CPU_ISA", "AVX", 0),
        ("ONEDNN_MAX_CPU_ISA", "avx2", 1),
        ("DNNL_MAX_CPU_ISA", "AVX512_CORE_VNNI", 3),
        ("ONEDNN_MAX_CPU_ISA", "AVX512_CORE_AMX", 4),
        ("ONEDNN_MAX_CPU_ISA", "ALL", 4),
        ("ATEN_CPU_CAPABILITY", "default", 0),
        ("ATEN_CPU_CAPABILITY", "avx2", 2),
        ("ATEN_CPU_CAPABILITY", "avx512", 4),
    ],
)
def test_a_cap_is_honoured(with_bfloat16, monkeypatch, name, value, allowed):
    monkeypatch.setenv(name, value)
    levels = ["AVX2", "AVX2_VNNI", "AVX512_CORE_VNNI", "AVX512_CORE_BF16"]
    assert [level for level in levels if allows(level)] == levels[:allowed]
    assert probe.has_bfloat16() == (allowed == 4)


def test_onednn_is_not_called_when_torch_has_it_off(with_bfloat16, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    assert Runtime.start("cpu", "auto", 1).products is not ONEDNN
    assert not probe.has_onednn(torch.float32)


@pytest.mark.parametrize("cause", ["arm", "switch"])
def test_arm_and_the_switch_take_plain_torch(with_bfloat16, monkeypatch, cause):
    if cause == "arm":
        monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    else:
        monkeypatch.setenv("AVCAP_PLAIN", "1")
    assert Runtime.start("cpu", "auto", 1) == Runtime(torch.device("cpu"), torch.float32, PLAIN)
    assert probe.is_plain(torch.ones(1))


@pytest.mark.parametrize(
    "linear", [lambda x, weight: x @ weight, lambda x, weight: -x @ weight.T], ids=["raises", "wrong"]
)
def test_a_path_that_fails_its_trial_is_not_used(monkeypatch, linear):
    monkeypatch.setattr(ONEDNN, "prepare", PLAIN.prepare)
    monkeypatch.setattr(ONEDNN, "linear", linear)
    assert not probe._onednn_works.__wrapped__(torch.float32)


def on_both_paths(monkeypatch, work):
    results = []
    for plain in "01":
        monkeypatch.setenv("AVCAP_PLAIN", plain)
        results.append(work())
    return results


def test_both_paths_give_the_same_features(tmp_path, monkeypatch):
    save_siglip(tmp_path / "siglip")
    video, output = counting_video(tmp_path / "a.mp4", 80), tmp_path / "out.h5"

    def features():
        output.unlink(missing_ok=True)
        avcap.features([video], str(tmp_path / "siglip"), output)
        with Store(output) as store:
            return torch.from_numpy(store["a"][()])

    assert torch.cosine_similarity(*on_both_paths(monkeypatch, features)).min() > 0.999


def test_both_paths_learn_and_search_alike(monkeypatch):
    def losses_and_scores():
        system, settings = (
            tiny_system(dropout=0, feature_dropout=0, modality_dropout=0),
            TrainingSettings(batch_clips=4),
        )
        clips, runtime = dict(enumerate(random_clips(system, 12))), Runtime.start("cpu", "auto", 2)
        examples = Examples(system, clips, {n: [[f"w{n % 6}"] * (1 + n % 4)] for n in clips}, settings)
        trainer = Trainer(system.captioner, settings, runtime)
        losses = [trainer.run_epoch(examples, epoch, "") for epoch in range(4)]
        return losses + [found[0].logprob for _, found in generate(system, clips, SearchSettings(), runtime)]

    np.testing.assert_allclose(*on_both_paths(monkeypatch, losses_and_scores), rtol=0.03)


def test_the_python_api_leaves_its_host_as_it_found_it(tmp_path, monkeypatch):
    def state():
        return torch.get_num_threads(), torch.backends.cudnn.allow_tf32, dict(os.environ)

    save_siglip(tmp_path / "siglip")
    (tmp_path / "texts.txt").write_text("a red ball\na blue ball\n")
    video, options = counting_video(tmp_path / "a.mp4", 80), {"threads": 2, "precision": "float32"}
    monkeypatch.setattr(host.ctypes.CDLL, "mallopt", None, raising=False)
    torch.set_num_threads(3)
    before = state()
    avcap.features([video], str(tmp_path / "siglip"), tmp_path / "out.h5", **options)
    assert state() == before
    avcap.memory(tmp_path / "texts.txt", tmp_path / "memory", encoder=str(tmp_path / "siglip"), **options)
    assert state() == before
    assert sorted(file.name for file in (tmp_path / "memory").iterdir()) == ["memory.json", "memory.safetensors"]
    assert avcap.caption(video, tmp_path / "memory", **options).captions
    assert state() == before


@pytest.mark.slow
def test_an_encoder_runs_under_a_real_cap(tmp_path):
    save_siglip(tmp_path / "siglip")
    command = ["features", counting_video(tmp_path / "a.mp4", 24), "--encoder", tmp_path / "siglip", "-o", "out.h5"]
    capped = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    subprocess.run(
        [sys.executable, "-c", "from avcap.cli import main; main()", *command], cwd=tmp_path, env=capped, check=True
    )
    with Store(tmp_path / "out.h5") as store:
        assert store["a"].attrs["precision"] in ("int16", "float32")
