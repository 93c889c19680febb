import json
import shutil

import h5py
import numpy as np
import pytest
from projects import BIN, ODD_IDS, call, dry_run, planned, read_rows, run

import avcap
from avcap.formats.store import Store
from avcap.metrics.scorer import Scorer

RESULTS = "results/small/trial"


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_run_ends_with_its_table_and_a_second_does_nothing(finished):
    table = (finished / RESULTS / "table.md").read_text()
    assert table in (finished / "printed.txt").read_text()
    groups = [line.split("|")[1].strip() for line in table.splitlines()[-3:]]
    assert groups == ["unimodal", "early", "early+late"]
    assert "Nothing to be done" in call(finished, "snakemake", "--cores", "2")


def test_scores_are_those_of_the_stored_captions(finished):
    references = {}
    for row in read_rows(finished / "data/captions.csv"):
        references.setdefault(row["id"], []).append(row["caption"])
    rows = [row for row in read_rows(finished / RESULTS / "scores.csv") if row["split"] == "test"]
    assert [row["decoding"] for row in rows] == ["beam", "beam", "mbr-bleu"]
    for row in rows:
        found = lines(finished / RESULTS / f"captions/{row['system']}/{row['decoding']}.test.jsonl")
        expected = Scorer({i: references[i] for i in ODD_IDS}).corpus({x["id"]: x["caption"] for x in found})
        assert {metric: float(row[metric]) for metric in expected} == pytest.approx(expected)


def test_odd_ids_survive_every_stage(finished):
    with h5py.File(next(finished.glob("results/small/features/mfcc-*/1of1.h5"))) as features:
        assert {"007", "NA", "a%2Fb", "café", "100%25", "%2E"} < set(features)
    assert {line["id"] for line in lines(finished / RESULTS / "nbest/colour/test.jsonl")} == set(ODD_IDS)
    assert {row["id"] for row in read_rows(finished / RESULTS / "clips.csv")} > set(ODD_IDS)


@pytest.mark.parametrize(("encoder", "folder"), [("mfcc", "mfcc"), ("toy_encoders:Colour", "Colour")])
def test_loose_files_get_the_workflows_features(finished, tmp_path, encoder, folder):
    files = {row["id"]: finished / "data" / row["path"] for row in read_rows(finished / "data/clips.csv")}
    avcap.features(list(files.values()), encoder, tmp_path / "out.h5")
    with (
        Store(tmp_path / "out.h5") as loose,
        Store(*finished.glob(f"results/small/features/{folder}-*/*.h5")) as stored,
    ):
        assert loose.settings == stored.settings
        for clip_id, file in files.items():
            np.testing.assert_array_equal(loose[file.stem], stored[clip_id])


def test_a_broken_file_costs_that_clip_alone_and_too_many_stop_the_run(project):
    files = {row["id"]: project / "data" / row["path"] for row in read_rows(project / "data/clips.csv")}
    files["007"].write_bytes(files["007"].read_bytes()[:2000])
    files["NA"].unlink()
    for stores in ("frames", "audio"):  # or else the absent file's results would be kept
        shutil.rmtree(project / "results/small" / stores)
    assert "raise dataset.max_video_loss" in run(project, "dataset.max_video_loss=0.05", fails=True)
    assert "The video of 2 of 22 clips is lost" in run(project)
    unused = {row["id"]: row["reason"] for row in read_rows(project / RESULTS / "clips.csv") if row["used"] == "no"}
    assert unused.keys() == {"007", "NA"}
    assert "there is no file" in unused["NA"]
    assert {row["clips"] for row in read_rows(project / RESULTS / "scores.csv") if row["split"] == "test"} == {"6"}


def test_outside_lists_join_a_late_integration(project):
    answers = {row["id"]: row["caption"] for row in read_rows(project / "data/captions.csv")}
    (project / "theirs.jsonl").write_text("".join(json.dumps({"id": i, "caption": answers[i]}) + "\n" for i in ODD_IDS))
    run(project, "systems=[colour, {name: theirs, nbest: theirs.jsonl}, {late: [colour, theirs], weights: [1, 9]}]")
    scores = {row["system"]: row for row in read_rows(project / RESULTS / "scores.csv") if row["split"] == "test"}
    assert float(scores["theirs"]["bleu4"]) == float(scores["late-colour-theirs"]["bleu4"]) == pytest.approx(1)


def test_experiments_share_features_and_leave_each_other_alone(project):
    assert "features_shard" not in run(project, "experiment=other", "dataset.leave_out=[clip0, NA]", "systems=colour")
    assert not planned(project)


def test_pretraining_carries_its_words_over(project):
    (project / "other.csv").write_text((project / "data/captions.csv").read_text().replace("a ", "one "))
    other = "pretraining.other={clips: data/clips.csv, captions: other.csv}"
    run(project, other, "systems=[{encoders: [mfcc], pretrain: other}]", target=["train"])
    before, after = (
        json.loads((project / RESULTS / stage / "mfcc-pretrained/model.json").read_text())
        for stage in ("pretrained", "models")
    )
    assert "one" in before["vocabulary"]
    assert after["vocabulary"] == [*before["vocabulary"], "a"]
    assert (before["training"]["learning_rate"], after["training"]["learning_rate"]) == (None, 3e-4)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("training.learning_rat=1", "There is no setting training.learning_rat. Did you mean 'learning_rate'?"),
        ("search.beam=wide", "search.beam cannot be 'wide'"),
        ("search.nbest=100000", "less than or equal to 1000"),
        ("systems=[vgg61]", "There is no encoder 'vgg61'. Did you mean 'vgg16'?"),
        ("encoders.mfcc.stack=4", "There is no setting encoders.mfcc.stack"),
        ("systems=[mfcc, {late: [mfc]}]", "merges 'mfc', which is not one of the `systems`"),
        ("systems=[mfcc, mfcc]", "Two systems are called 'mfcc'"),
        ("systems=[{encoders: [mfcc], model: {cell: 3}}]", "systems.0.model.cell"),
        ("experiment=../up", "names a folder"),
        ("dataset.captions=nowhere.csv", "nowhere.csv"),
        ("dataset.splits={train: [clip0], val: [clip0], test: [clip1]}", "in two splits"),
    ],
)
def test_a_mistake_is_one_line_before_any_job(finished, assignment, message):
    (line,) = [line for line in dry_run(finished, assignment, fails=True).splitlines() if not line.startswith("Using")]
    assert message in line


def test_missing_weights_stop_the_run_first(project):
    printed = run(project, "systems=[c3d]", "encoders.c3d.weights=nowhere.pth", fails=True)
    assert "Cannot use the weights in nowhere.pth" in printed
    assert not list(project.glob("results/small/features/c3d*/*.h5"))


def test_python_may_lie_in_a_folder_with_a_space(project, tmp_path):
    (tmp_path / "my env").symlink_to(BIN.parent)
    python = tmp_path / "my env" / BIN.name / "python"
    (project / RESULTS / "table.md").unlink()
    call(project, python, "-m", "snakemake", "--cores", "2")
    assert (project / RESULTS / "table.md").exists()
    assert list(project.glob(".snakemake/avcap/python-*"))
