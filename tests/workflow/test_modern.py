"""The preset `modern`, with tiny stand-ins for its networks."""

import json
import shutil

import pytest
from projects import ODD_IDS, planned, read_rows, run
from setting_changes import MEMORY, SELECTION, TRAINING, WITH_TEXTS, assignments
from tiny_towers import SENTENCES, save_siglip, save_xclip

import avcap
from avcap.formats.outputs import read_output
from avcap.plan.experiment import Plan

RESULTS = "results/small/modern"
# MFCCs stand in for Whisper.
SETTINGS = [
    "encoders.whisper.model=mfcc",
    "model.cells=16",
    "texts={captions: more.txt, exact: 100, guide: ../towers/xclip}",
]


def settings(folder, *more):
    return [f"encoders.siglip2.weights={folder / '../towers/siglip'}", *SETTINGS, *more]


@pytest.fixture(scope="module")
def done(finished, tmp_path_factory):
    folder = shutil.copytree(finished, tmp_path_factory.mktemp("modern") / "copy")
    save_siglip(folder / "../towers/siglip")
    save_xclip(folder / "../towers/xclip")
    (folder / "more.txt").write_text("\n".join(f"{sentence} outdoors" for sentence in SENTENCES[::3]))
    run(folder, *settings(folder), target=["--preset", "modern"])
    return folder


def test_every_system_is_scored_and_the_decoder_learns_the_texts_words(done):
    rows = [row for row in read_rows(done / RESULTS / "scores.csv") if row["split"] == "test"]
    assert {row["system"] for row in rows} == {"memory", "siglip2", "siglip2+whisper", "modern"}
    assert "outdoors" in json.loads((done / RESULTS / "models/siglip2/model.json").read_text())["vocabulary"]
    assert "siglip2 on texts" in (done / RESULTS / "report.html").read_text()


def test_the_memory_holds_the_training_captions_and_the_texts_alone(done):
    captions = json.loads((done / RESULTS / "selection.json").read_text())["captions"]
    groups = json.loads((done / RESULTS / "models/memory/memory.json").read_text())["groups"]
    assert groups == [*captions["train"].values(), *([x] for x in (done / "more.txt").read_text().splitlines())]


def test_a_copy_of_the_memory_gives_the_workflows_captions(done, tmp_path):
    copy = shutil.copytree(done / RESULTS / "models/memory", tmp_path / "elsewhere")
    files = {row["id"]: done / "data" / row["path"] for row in read_rows(done / "data/clips.csv")}
    said = {row.path.name: row.caption for row in avcap.caption([files[i] for i in ODD_IDS], copy).captions}
    assert {i: said[files[i].name] for i in ODD_IDS} == read_output(
        done / RESULTS / "captions/memory/recall.test.jsonl"
    )


CHANGES = WITH_TEXTS | {
    "device": ("cpu", set()),
    "training.fine_tuning_rate": ("0.1", TRAINING),
    "experiment": ("other", SELECTION | MEMORY),
}


@pytest.mark.parametrize("key", CHANGES)
def test_a_setting_reruns_only_what_it_changes(done, key):
    assert set(planned(done, *settings(done, *assignments(key, CHANGES)), preset="modern")) == CHANGES[key][1]


def test_without_texts_nothing_is_pre_trained(done):
    assert planned(done, *settings(done, "texts.captions=[]"), preset="modern")["train_system"] == 2


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"systems": [{"memory": "vgg16"}]}, "vgg16 cannot do"),
        ({"systems": ["memory+mfcc"]}, "memory is a whole system"),
        ({"systems": [{"encoders": "vgg16", "pretrain_on_texts": {}}]}, "needs siglip2 or xclip"),
        ({"systems": [{"encoders": "xclip", "pretrain_on_texts": {"epochs": 1}}]}, "pretrain_on_texts.epochs"),
        ({"systems": ["vgg16"], "texts": {"captions": "msrvtt"}}, "no system is a memory"),
        ({"systems": ["memory"], "texts": {"captions": "msrvt"}}, "no file msrvt. Did you mean"),
    ],
)
def test_a_slip_in_the_settings_stops_the_plan(config, message):
    with pytest.raises(avcap.UserError, match=message):
        Plan(config, "videos")
