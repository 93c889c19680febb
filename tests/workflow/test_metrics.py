"""A user's metric, BERTScore and the score without references, as a workflow's columns and utilities."""

import shutil
import sys
from pathlib import Path

import pytest
from projects import ODD_IDS, planned, read_rows, run
from tiny_towers import save_agreeing_siglip, save_bert

import avcap
from avcap.formats.outputs import read_output

RESULTS, LATE = Path("results/small/trial"), "late-colour-colour+mfcc"
SOURCE = """
from avcap.metrics.base import Metric


class Length(Metric):
    def score(self, caption, references):
        return len(caption)
"""
COLUMNS = ["length", "bertscore-bert-L2", "siglip2_score-siglip"]


def settings(folder):
    specs = ["own_metric:Length", f"bertscore={folder.parent}/bert#2", f"siglip2_score={folder.parent}/siglip"]
    return [f"scoring.metrics={specs}", f"mbr.utilities={specs}"]


@pytest.fixture(scope="module")
def done(finished, tmp_path_factory):
    folder = shutil.copytree(finished, tmp_path_factory.mktemp("metrics") / "copy")
    save_bert(folder.parent / "bert")
    save_agreeing_siglip(folder.parent / "siglip")
    (folder / "own_metric.py").write_text(SOURCE)
    run(folder, *settings(folder))
    return folder


def test_each_is_a_column_and_a_decoding(done):
    rows = {
        x["decoding"]: x
        for x in read_rows(done / RESULTS / "scores.csv")
        if (x["system"], x["split"]) == (LATE, "test")
    }
    assert list(rows) == [f"mbr-{name}" for name in COLUMNS]
    for name in "length", "siglip2_score-siglip":  # these ignore the references, so MBR maximises them exactly
        assert float(rows[f"mbr-{name}"][name]) == max(float(row[name]) for row in rows.values()) > 0
    for file in "table.md", "report.html":
        text = (done / RESULTS / file).read_text()
        assert all(title in text for title in ("length", "BERTScore (bert-L2)", "SigLIP2-S (siglip)"))


def test_a_copied_late_folder_looks_at_the_clips(done, tmp_path):
    copy = shutil.copytree(done / RESULTS / "models" / LATE, tmp_path / "elsewhere")
    files = {row["id"]: done / "data" / row["path"] for row in read_rows(done / "data/clips.csv")}
    utility = f"siglip2_score={done.parent}/siglip"
    found = avcap.caption([files[i] for i in ODD_IDS], copy, utility=utility, trust_code=True)
    captions = {row.path.name: row.caption for row in found.captions}
    expected = read_output(done / RESULTS / "captions" / LATE / "mbr-siglip2_score-siglip.test.jsonl")
    assert {i: captions[files[i].name] for i in ODD_IDS} == expected


def test_editing_a_metric_reruns_what_depends_on_it(done, tmp_path):
    copy = shutil.copytree(done, tmp_path / "copy")
    try:
        assert not planned(copy, *settings(done))
        (copy / "own_metric.py").write_text(SOURCE.replace("len(", "-len("))
        assert set(planned(copy, *settings(done))) - {"all"} == {"tune_late", "mbr_system", "scores", "table", "page"}
    finally:
        sys.modules.pop("own_metric", None)
