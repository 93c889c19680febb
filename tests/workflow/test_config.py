import os
import subprocess
import tomllib

import pytest
import yaml
from projects import BIN, call, write_rows

import avcap
from avcap.core.settings import validated
from avcap.plan.experiment import Plan
from avcap.project import CONFIG, ROOT
from avcap.settings.experiment import ExperimentSettings
from avcap.settings.files import read_config
from avcap.settings.overrides import parse_assignments


def settings_from(tmp_path, text):
    (tmp_path / "a.yaml").write_bytes(text.encode())
    return validated(ExperimentSettings, read_config(tmp_path / "a.yaml"))


def test_values_are_read_by_their_settings_type(tmp_path):
    text = "\ufeffexperiment: 007\r\nsystems: mfcc\r\nmodel:\r\ntraining: {learning_rate: 1e-4}\r\nkeep_frames: yes\r\n"
    from_file = settings_from(tmp_path, text + "dataset: {leave_out: [010, no, 1.10]}")
    assignments = ["experiment=007", "systems=mfcc", "training.learning_rate=1e-4", "keep_frames=true"]
    assert from_file == validated(
        ExperimentSettings, parse_assignments([*assignments, "dataset.leave_out=[010,no,1.10]"])
    )
    assert (from_file.experiment, from_file.training.learning_rate, from_file.keep_frames) == ("007", 1e-4, True)
    assert from_file.dataset.leave_out == ("010", "no", "1.10")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("systems: [mfcc]\nsystems: [vgg16]", "line 2.*'systems' is set twice"),
        ("training:\n\tseed: 1", "line 2"),
        ("- mfcc", "key: value"),
    ],
)
def test_a_malformed_file_is_explained(tmp_path, text, message):
    with pytest.raises(avcap.UserError, match=message):
        settings_from(tmp_path, text)


def test_init_overwrites_nothing(tmp_path):
    config = avcap.init(tmp_path, "boaw")
    with pytest.raises(avcap.UserError, match="exists already"):
        avcap.init(tmp_path)
    assert read_config(config)["experiment"] == "boaw"


def test_the_demo_needs_each_sense_and_has_silent_clips():
    dataset = Plan(read_config(ROOT / CONFIG), "videos").data.dataset
    training = [dataset.captions[clip.id][0] for clip in dataset.clips if clip.split == "train"]
    assert len(set(training)) == len(training) == 3 * 2 * 3 * 4
    assert sum("silence" in caption for caption in training) == len(training) // 4


def test_clips_that_are_left_out_keep_their_place_in_the_shards(tmp_path):
    rows = [("a", "train", "dog"), ("b", "val", "dog"), ("c", "test", "dog"), ("d", "test", "cat"), ("e", "val", "dog")]
    write_rows(tmp_path / "clips.csv", [("path", "id", "split", "tags"), *(("x.mp4", *row) for row in rows)])
    with (tmp_path / "clips.csv").open("a") as table:
        table.write("x.mp4,uncaptioned,test,dog\n")
    write_rows(tmp_path / "captions.csv", [("id", "caption"), *((row[0], "a dog") for row in rows)])
    dataset = {"clips": tmp_path / "clips.csv", "captions": tmp_path / "captions.csv"}
    whole, part = (
        Plan({"systems": "mfcc", "dataset": dataset | more}, "unused").data
        for more in ({}, {"leave_out": ["e"], "tag_filter": True})
    )
    assert [clip.id for clip in part.dataset.clips] == ["a", "b", "c"]
    assert part.shards == whole.shards


def test_the_conda_environment_lists_every_dependency():
    listed = yaml.safe_load((ROOT / "envs/avcap.yaml").read_text())["dependencies"][-1]["pip"]
    assert listed == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]


def test_the_demo_has_a_small_model_unless_told_otherwise_and_other_data_has_not(tmp_path):
    demo = Plan({"systems": "mfcc", "model": {"embedding": 7}}, "videos").settings.model
    assert (demo.cells, demo.embedding) == (128, 7)
    write_rows(tmp_path / "captions.csv", [("id", "caption"), *((number, "a dog") for number in range(30))])
    (tmp_path / "1.mp4").touch()
    own = {"captions": tmp_path / "captions.csv", "media": tmp_path}
    assert Plan({"systems": "mfcc", "dataset": own}, "videos").settings.model.cells == 512


def test_planning_and_help_never_import_torch(tmp_path):
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    blocked = os.environ | {"PYTHONPATH": str(tmp_path)}
    for arguments in (["--help"], ["run", "--dry-run"]):
        subprocess.run([BIN / "avcap", *arguments], cwd=tmp_path, env=blocked, check=True, capture_output=True)


def test_snakemake_finds_nothing_to_lint(tmp_path):
    assert "good condition" in call(tmp_path, "avcap", "run", "--lint")
