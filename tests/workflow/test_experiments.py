"""Seeds, sweeps, other test sets, shared models and `avcap compare`."""

import csv
import io
import json
import shutil
import statistics
import subprocess

import pytest
from lxml import html
from projects import call, planned, read_rows, run, write_rows

import avcap
from avcap.formats.outputs import read_output

RESULTS = "results/small/paper"
PAPER = [
    "experiment=paper",
    "systems=[colour, {late: [colour], name: best_1}]",
    "seeds=[0, 1]",
    "sweep={search.max_words: [1, 9]}",
    "evaluate_on.other={clips: data/other.csv, captions: data/captions.csv}",
    "scoring.metrics=[bleu1, cider]",
]


@pytest.fixture(scope="module")
def paper(finished, tmp_path_factory):
    folder = shutil.copytree(finished, tmp_path_factory.mktemp("paper") / "copy")
    tested = [(row["id"], row["path"]) for row in read_rows(folder / "data/clips.csv") if row["split"] == "test"]
    write_rows(folder / "data/other.csv", [("id", "path"), *tested[:4]])
    run(folder, *PAPER)
    return folder


def test_the_table_has_each_point_s_mean_and_deviation_and_the_best_on_validation(paper):
    runs = avcap.results(paper / RESULTS).query("dataset == 'small' and system == 'colour'")
    table = (paper / RESULTS / "table.md").read_text().partition("## Scores on 8 test clips")[2]
    best = runs.query("split == 'val'").groupby("search.max_words")["cider"].mean().idxmax()
    for words, own in runs.query("split == 'test'").groupby("search.max_words"):
        assert list(own["seed"]) == [0, 1]
        row = next(line for line in table.splitlines() if f"colour (max_words={words})" in line)
        assert f"{statistics.mean(own['bleu1']):.3f} ± {statistics.stdev(own['bleu1']):.3f}" in row
        assert ("★" in row) == (words == best)
    assert "## Scores on 4 test clips of other" in table


def test_a_model_is_trained_once_for_all_experiments_and_points(paper):
    logs = {log.stem: log.read_text() for log in (paper / RESULTS).glob("logs/models/colour.*.log")}
    trained = [name for name, text in logs.items() if "Copied the same model" not in text]
    assert (len(logs), [name[-6:] for name in trained]) == (4, ["seed-1"])  # the first experiment has seed 0
    first, copy = "results/small/trial/models/colour", f"{RESULTS}/models/colour.max_words-1.seed-0"
    assert (paper / first / "model.safetensors").read_bytes() == (paper / copy / "model.safetensors").read_bytes()
    assert json.loads((paper / copy / "search.json").read_text())["max_words"] == 1
    assert not planned(paper, *PAPER)


def test_another_data_set_gets_the_captions_that_the_same_clips_get_at_home(paper):
    for name in ("colour.max_words-9.seed-1/beam", "best_1.max_words-9.seed-1/mbr-bleu"):
        elsewhere = read_output(paper / RESULTS / f"on/other/captions/{name}.test.jsonl")
        assert len(elsewhere) == 4
        assert elsewhere.items() <= read_output(paper / RESULTS / f"captions/{name}.test.jsonl").items()


def test_the_report_plots_the_seeds_and_the_sweep(paper):
    figures = html.parse(paper / RESULTS / "report.html").xpath("//*[@id='spread']//figure")
    dots = {figure.xpath("string(.//b)"): len(figure.xpath(".//circle")) for figure in figures}
    assert dots == {"BLEU-1 by seed": 8, "CIDEr by seed": 8, "The sweep of colour": 4, "The sweep of best_1": 4}


def test_the_experiment_records_its_versions_settings_and_data(paper):
    stored = json.loads((paper / RESULTS / "experiment.json").read_text())
    assert all("torch" in versions for versions in stored["versions"]["generate_system"])
    assert "frames_shard" in stored["versions"]
    assert stored["settings"]["seeds"] == [0, 1]
    assert stored["data"]["small"]["clips"] == {"train": 11, "val": 3, "test": 8}


def test_compare_tests_across_experiments_as_the_workflow_does_within_one(paper):
    folders = [paper / RESULTS, paper / "results/small/trial"]
    scores = avcap.compare(folders, metrics=["CIDEr"]).query("dataset == 'small'").set_index(["experiment", "name"])
    tests = {
        line["system"]: float(line["p_value"])
        for line in read_rows(paper / RESULTS / "comparisons.csv")
        if (line["split"], line["metric"], line["baseline"]) == ("test", "cider", "colour.max_words-1")
    }
    assert scores.loc["paper", "p_value"].dropna().to_dict() == pytest.approx(tests)
    assert scores.loc["trial", "p_value"].between(0, 1).all()
    printed = call(paper, "avcap", "compare", *folders, "--format", "CSV", "--metric", "cider")
    lines = [line for line in csv.DictReader(io.StringIO(printed)) if line["dataset"] == "small"]
    assert [float(line["score"]) for line in lines] == pytest.approx(list(scores["score"]))
    assert f"**{scores['score'].max():.3f}**" in call(paper, "avcap", "compare", *folders)
    assert "These are: 'results/small/paper'" in call(paper, "avcap", "compare", "results/small", fails=True)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles_whatever_the_names(paper, tmp_path):
    odd = shutil.copytree(paper / RESULTS, tmp_path / "50%_of #data" / r"[a] & \b{c}^~$")
    table = call(paper, "avcap", "compare", odd, RESULTS, "--format", "latex")
    source = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{table}\end{{document}}"
    (tmp_path / "paper.tex").write_text(source)
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, input=b"", capture_output=True)
    assert done.returncode == 0, done.stdout.decode(errors="replace")
    assert r"\textbf{" in table
