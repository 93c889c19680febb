"""A user's own fusion and decoder. The two from the page on extending are tested as it prints them."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
import torch
from builders import TINY, random_clips, tiny_system
from hypothesis import given, settings
from hypothesis import strategies as st

from avcap.core.errors import UserError
from avcap.core.settings import validated
from avcap.core.user_source import source_identity
from avcap.decoding.explain import modality_attention
from avcap.decoding.generate import generate
from avcap.kernels.runtime import Runtime
from avcap.models.batch import CaptionBatch
from avcap.models.trained_model import Input, TrainedModel
from avcap.models.vocabulary import Vocabulary
from avcap.project import ROOT
from avcap.settings.captioner import ModelSettings, Reading, SearchSettings, TrainingSettings
from avcap.settings.files import parse_yaml
from avcap.systems.catalog import open_folder
from avcap.systems.folders import OpenOptions
from avcap.training import fit as fitting
from avcap.training.fit import TrainingData, fit

MORE_PARTS = '''
import torch
from torch import nn


class Normalised(nn.Module):
    """It has running statistics and a scalar parameter, and gives no weights."""

    def __init__(self, widths, settings):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(sum(widths), settings.cells), nn.BatchNorm1d(settings.cells))
        self.gain = nn.Parameter(torch.tensor(1.0))

    def forward(self, state, contexts):
        return self.gain * self.layers(torch.cat(contexts, -1))


class Gru(nn.Module):
    """It keeps a state, and reports its attention."""

    def __init__(self, widths, settings, fault=None):
        super().__init__()
        self.first = nn.Linear(sum(widths), settings.cells)
        self.gru = nn.GRU(settings.embedding, settings.cells, batch_first=fault != "rows")
        self.fault = fault

    def forward(self, words, modalities, state):
        final = torch.cat([x.states.mean(1) if self.fault == "padding" else x.final for x in modalities], -1)
        h = self.first(final).tanh() if state is None or self.fault == "forgets" else state["h"]
        if self.fault == "rows":
            return self.gru(words)[0]
        outputs, h = self.gru(words.flip(1) if self.fault == "future" else words, h[None].to(words.dtype))
        return outputs[..., 1:] if self.fault == "shape" else outputs, {"h": h if self.fault == "layers" else h[0]}

    def attention_weights(self, words, modalities):
        return None, torch.arange(1.0, len(modalities) + 1).expand(*words.shape[:2], -1)


class OverTheBatch(Normalised):
    def forward(self, state, contexts):
        return super().forward(state, contexts).softmax(0)
'''
PARTS = [
    {"fusion": "my_fusions:GatedFusion"},
    {"fusion": "more_parts:Normalised"},
    {"decoder": "my_decoders:Transformer"},
    {"decoder": "more_parts:Gru"},
]
EACH_PART = pytest.mark.parametrize("part", PARTS, ids=lambda part: next(iter(part.values())))
FLOAT32 = Runtime(torch.device("cpu"), torch.float32)


@pytest.fixture(scope="module", autouse=True)
def code(tmp_path_factory):
    folder, page = tmp_path_factory.mktemp("parts"), (ROOT / "docs/extending.md").read_text()
    for name in ("my_fusions", "my_decoders"):
        (folder / f"{name}.py").write_text(re.search(rf"# {name}\.py\n(.*?)```", page, re.DOTALL)[1])
    (folder / "more_parts.py").write_text(MORE_PARTS)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield folder
    for name in ("my_fusions", "my_decoders", "more_parts"):
        sys.modules.pop(name, None)


def noisy_animals(animals=("cat", "dog")):
    """One modality says which animal it is, and the other what it does."""
    random, features, captions = np.random.default_rng(0), {}, {}
    for n in range(36):
        labels = n % 2, n // 2 % 2
        features[str(n)] = [np.float32(random.normal(np.eye(2)[x].repeat(3), 0.1, (2 + n % 3, 6))) for x in labels]
        captions[str(n)] = [f"a {animals[labels[0]]} {('eats', 'runs')[labels[1]]}"] * 2
    inputs = [Input(name=name, width=6, features={}, reading=Reading()) for name in ("eye", "ear")]
    train, val = ({i: captions[i] for i in ids} for ids in (list(captions)[:32], list(captions)[32:]))
    return TrainingData(inputs, features, train, val)


def trained(part, epochs, data=None, runtime=FLOAT32, **more):
    model = ModelSettings(projection=16, cells=16, embedding=16, attention=8, dropout=0.1, modality_dropout=0, **part)
    training = TrainingSettings(max_epochs=epochs, batch_clips=8, learning_rate=0.02)
    return fit(data or noisy_animals(), model, training, runtime, **more).system


def best_captions(model, data, runtime=FLOAT32):
    lists = generate(model, {i: data.features[i] for i in data.val}, SearchSettings(nbest=1, beam=3), runtime)
    return [nbest[0].caption for _, nbest in lists]


@EACH_PART
def test_it_learns_from_both_modalities_and_is_saved(part, tmp_path):
    data = noisy_animals()
    trained(part, 25).save(tmp_path, {})
    assert best_captions(TrainedModel.load(tmp_path), data) == [own[0] for own in data.val.values()]


@EACH_PART
def test_it_runs_in_bfloat16(part):
    runtime, data = Runtime(torch.device("cpu"), torch.bfloat16), noisy_animals()
    assert all(best_captions(trained(part, 1, runtime=runtime), data, runtime))


@EACH_PART
def test_a_resumed_run_equals_an_unbroken_one(part, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "SECONDS_PER_CHECKPOINT", 0)
    trained(part, 2, checkpoint=tmp_path / "state.pt")
    resumed, unbroken = trained(part, 4, checkpoint=tmp_path / "state.pt"), trained(part, 4)
    torch.testing.assert_close(resumed.captioner.state_dict(), unbroken.captioner.state_dict(), rtol=0, atol=0)


def test_running_statistics_are_kept_and_fine_tuned():
    first = trained(PARTS[1], 2)
    assert first.captioner.fusion.layers[1].num_batches_tracked == 8
    second = trained(PARTS[1], 1, noisy_animals(("owl", "hen")), pretrained=first)
    assert second.captioner.fusion.layers[1].num_batches_tracked == 12


@EACH_PART
@settings(max_examples=4)
@given(st.integers(0, 999))
def test_search_scores_each_caption_as_training_would(part, seed):
    torch.manual_seed(seed)
    inputs = tiny_system().inputs
    model = TrainedModel.untrained(inputs, Vocabulary("abcdefg"), ModelSettings(**TINY, **part))
    captioner, clips = model.captioner.eval(), random_clips(model, 3, seed)
    for number, nbest in generate(model, dict(enumerate(clips)), SearchSettings(max_words=4), FLOAT32):
        assert len({caption for caption, _ in nbest}) == 100
        for caption, logprob in nbest[::20]:
            words = torch.tensor([model.vocabulary.encode(caption.split())])
            with torch.no_grad():
                g, targets = captioner(captioner.collate([clips[number]]), CaptionBatch(words, torch.tensor([0])))
                expected = -torch.nn.functional.cross_entropy(captioner.output(g), targets, reduction="sum")
            assert logprob == pytest.approx(expected.item(), abs=2e-4)


def test_the_report_gets_whatever_attention_there_is():
    def records(part):
        model = TrainedModel.untrained(tiny_system().inputs, Vocabulary(["w0", "w1"]), ModelSettings(**TINY, **part))
        model.captioner.eval()
        return list(modality_attention(model, {"a": random_clips(model, 1)[0]}, {"a": "w0 w1"}, FLOAT32))

    gated, plain, transformer, gru = map(records, PARTS)
    assert np.sum(list(gated[0]["attention"].values()), 0) == pytest.approx([1, 1], abs=0.002)
    assert (plain[0]["attention"], transformer) == ({}, [])
    assert gru[0]["attention"] == {"m0": [0.167] * 2, "m1": [0.333] * 2, "m2": [0.5] * 2}


@pytest.mark.parametrize(
    ("part", "message"),
    [
        *(
            ({"decoder": "more_parts:Gru", "options": {"fault": fault}}, message)
            for fault, message in {
                "shape": r"shape \(rows, positions, cells\), here \(5, 4, 16\), and not \(5, 4, 15\)",
                "future": "sees later words",
                "padding": "reads padding",
                "rows": "batch_first",
                "layers": "rows first",
                "forgets": "continues from its state",
            }.items()
        ),
        ({"fusion": "more_parts:OverTheBatch"}, "a different result in a different batch"),
        ({"fusion": "my_fusions:GatedFusion", "options": {"gate_bais": 1}}, "unexpected keyword argument 'gate_bais'"),
        ({"fusion": "json:JSONDecoder"}, "not a subclass of Module"),
    ],
)
def test_a_broken_contract_is_named_before_training(part, message):
    with pytest.raises(UserError, match=message):
        trained(part, 1)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"fusion": "gated"}, "model.fusion: 'gated' is not attention, naive, or a class"),
        ({"decoder": "my_decoders.py:"}, "module:Class"),
        ({"decoder": "show_and_tell", "fusion": "my_fusions:GatedFusion"}, "would not use"),
        ({"fusion": "my_fusion:GatedFusion"}, "there is no my_fusion.py"),
        ({"fusion": "my_fusions.py:GatedFusion"}, "leave out the .py"),
        ({"fusion": "my_fusions:Gated_Fusion"}, "Did you mean 'GatedFusion'"),
    ],
)
def test_a_wrong_name_is_refused_when_planning(values, message):
    with pytest.raises(UserError, match=message):
        validated(ModelSettings, values, "model").code_key()


def test_options_in_a_config_get_their_types():
    given = parse_yaml("options: {a: 1, b: 1e-3, c: False, d: relu, e: [-2, .5], f: null}", "the test")
    assert repr(ModelSettings(**given).options) == repr(
        {"a": 1, "b": 0.001, "c": False, "d": "relu", "e": [-2, 0.5], "f": None}
    )


def test_built_in_settings_keep_their_key():
    assert "options" not in ModelSettings().model_dump()
    assert ModelSettings(fusion="naive").code_key() == {}


def test_the_identity_follows_edits_to_imported_files_but_not_comments(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/__init__.py").write_text("raise SystemExit\n")
    (tmp_path / "lab/parts.py").write_text("from lab.shared import Mine\n")

    def identity(shared):
        (tmp_path / "lab/shared.py").write_text(shared)
        return source_identity("lab.parts:Mine", "fusion")

    assert identity("Mine = 1") == identity("Mine = 1  # a remark") != identity("Mine = 2")
    (tmp_path / "lab/parts.py").write_text("class Mine(\n")
    with pytest.raises(UserError, match=r"parts\.py, line 1"):
        identity("")


def test_planning_does_not_import_the_user_s_module(code):
    script = "import sys; from avcap.settings.captioner import ModelSettings as M; "
    script += "assert M(fusion='my_fusions:GatedFusion').code_key(); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], cwd=code, check=True)


@pytest.mark.parametrize("part", [PARTS[0], PARTS[2]])
def test_a_folder_that_names_code_needs_trust_and_tells_of_edits(part, tmp_path, capsys, monkeypatch):
    inputs = [Input(name="mfcc", width=260, features={"model": "mfcc", "version": 1}, reading=Reading())]
    TrainedModel.untrained(inputs, Vocabulary("ab"), ModelSettings(**TINY, **part)).save(tmp_path, {})
    module = next(iter(part.values())).partition(":")[0]
    monkeypatch.delitem(sys.modules, module)
    with pytest.raises(UserError, match="--trust-code"):
        open_folder(tmp_path, OpenOptions())
    assert module not in sys.modules

    open_folder(tmp_path, OpenOptions(trust_code=True))
    assert not capsys.readouterr().err
    stored = json.loads((tmp_path / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(stored | {"code": "earlier"}))
    open_folder(tmp_path, OpenOptions(trust_code=True))
    assert "has been edited since" in capsys.readouterr().err
