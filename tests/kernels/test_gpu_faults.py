"""What GPUs do wrong, injected on a CPU."""

import os
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from builders import counting_video, random_clips, tiny_system
from filelock import FileLock
from toy_encoders import Colour

import avcap
from avcap.decoding.generate import generate
from avcap.encoders.base import VisualNetwork
from avcap.encoders.hub_networks import explained
from avcap.formats.model_folder import reading
from avcap.formats.store import Store
from avcap.kernels import card_count, cards
from avcap.kernels.memory import batch_size
from avcap.kernels.runtime import Runtime
from avcap.models.captioner import Captioner
from avcap.settings.captioner import SearchSettings, TrainingSettings
from avcap.training.examples import Examples
from avcap.training.trainer import Trainer

TOO_OLD = RuntimeError("CUDA error: no kernel image is available for execution on the device\nFor debugging...")
FULL = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
choose = cards.choose_device.__wrapped__


@pytest.fixture
def machine(monkeypatch):
    """Gives torch a card for each argument, which is what a kernel on it raises."""

    def with_cards(*faults):
        def ones(size, device):
            if fault := faults[torch.device(device).index]:
                raise fault
            return torch.zeros(size)

        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(faults))
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda card: SimpleNamespace(uuid=f"card{card}"))
        monkeypatch.setattr(torch, "ones", ones)
        monkeypatch.setattr(cards, "_claims", [])

    return with_cards


def test_auto_falls_back_with_one_line_and_cuda_explains(machine, capfd):
    machine(TOO_OLD)
    assert choose("auto") == torch.device("cpu")
    (line,) = capfd.readouterr().err.splitlines()
    assert "using the CPU" in line and "no kernel image" in line
    with pytest.raises(avcap.UserError, match=r"cannot run on GPU 0.*Install a build of torch"):
        choose("cuda")
    assert cards.count_usable_cards() == 0


def test_a_card_that_works_is_preferred(machine):
    machine(TOO_OLD, FULL, None)
    assert choose("auto") == choose("cuda") == torch.device("cuda:2")
    with pytest.raises(avcap.UserError, match="GPU 1 has no free memory"):
        choose("cuda:1")
    assert cards.count_usable_cards() == 2


def test_jobs_take_a_card_each_and_wait_for_one(machine, tmp_path, monkeypatch):
    machine(None, TOO_OLD, None)
    other_jobs = [FileLock(tmp_path / f"{cards.gethostname()}-card{card}.lock") for card in (0, 2)]
    other_jobs[0].acquire()
    assert choose("auto", tmp_path) == torch.device("cuda:2")
    cards._claims.pop().release()
    other_jobs[1].acquire()
    monkeypatch.setattr(cards.time, "sleep", lambda _: other_jobs[0].release())
    assert choose("cuda", tmp_path) == torch.device("cuda:0")


def test_planning_asks_torch_once_and_does_not_trust_nvidia_smi(tmp_path, monkeypatch):
    for name, script in {"nvidia-smi": "echo GPU-1, 580", "python": f"echo >> '{tmp_path}/asked'; echo 0"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("AVCAP_CACHE", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    assert [card_count.usable_cards(), card_count.usable_cards()] == [0, 0]
    assert (tmp_path / "asked").read_text() == "\n"


@pytest.mark.parametrize(("gigabytes", "size"), [(70, 256), (8, 256), (7, 128), (4, 128), (3, 64), (0, 1)])
def test_batches_follow_the_free_memory(monkeypatch, gigabytes, size):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (gigabytes << 30, 80 << 30))
    for name in ("memory_reserved", "memory_allocated"):
        monkeypatch.setattr(torch.cuda, name, lambda _: 0)
    assert batch_size(torch.device("cuda"), cpu=8, gpu=256) == size


@pytest.mark.parametrize("fault", [FULL, RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED")])
def test_features_halve_their_batch_until_it_fits(tmp_path, monkeypatch, fault):
    def features(name):
        avcap.features([video], "toy_encoders:Colour", tmp_path / name)
        with Store(tmp_path / name) as store:
            return store["a"][()]

    def embed(windows):
        if len(windows) > most:
            raise fault
        return network.embed(windows)

    video, network = counting_video(tmp_path / "a.mp4", 200), Colour(model="").load(None)
    expected, most = features("whole.h5"), 3
    monkeypatch.setattr(Colour, "load", lambda *_: VisualNetwork(network.width, network.resize, embed))
    np.testing.assert_array_equal(features("halved.h5"), expected)
    most = 0
    with pytest.raises(avcap.UserError, match="The GPU ran out of memory"):
        features("none.h5")


def test_training_and_search_give_the_same_results_in_pieces(monkeypatch):
    def results():
        system, settings = tiny_system(dropout=0, feature_dropout=0, modality_dropout=0), TrainingSettings()
        clips, runtime = dict(enumerate(random_clips(system, 12))), Runtime.start("cpu", "float32", 1)
        examples = Examples(system, clips, {n: [[f"w{n % 6}"] * (1 + n % 4)] for n in clips}, settings)
        trainer = Trainer(system.captioner, settings, runtime)
        losses = [trainer.run_epoch(examples, epoch, "") for epoch in range(3)]
        lists = generate(system, clips, SearchSettings(nbest=1, beam=2), runtime)
        return losses + [found[0].logprob for _, found in lists]

    def encode(self, batch):
        calls.append(len(batch[0].lengths))
        if calls[-1] > 6 or len(calls) == 3:  # the third call fails after a piece has added its gradients
            raise FULL
        return original(self, batch)

    expected, original, calls = results(), Captioner.encode, []
    monkeypatch.setattr(Captioner, "encode", encode)
    np.testing.assert_allclose(results(), expected, rtol=1e-4)
    assert calls[:5] == [12, 6, 6, 3, 3]


@pytest.mark.parametrize("loading", [lambda: reading("folder", "model.json"), lambda: explained("name")])
def test_a_full_card_is_not_taken_for_a_damaged_model(loading):
    with pytest.raises(torch.OutOfMemoryError), loading():
        raise FULL
