"""A metric in one file of the user's folder."""

import json
import subprocess
import sys
from importlib import invalidate_caches

import pytest

import avcap
from avcap.metrics.catalog import find_metric
from avcap.metrics.settings import ScoreSettings

SOURCE = """
from avcap.metrics.base import Metric


class Overlap(Metric):
    def score(self, caption, references):
        words = set(caption.split())
        return max(len(words & set(other.split())) / len(words | set(other.split())) for other in references)


class Brevity(Metric):
    name = "short"

    def score(self, caption, references):
        return -len(caption)


class Undefined(Metric):
    def score(self, caption, references):
        return float("nan")


class Cider(Overlap):
    pass


class Twin(Overlap):
    name = "overlap"


class Escaping(Overlap):
    name = "../x"
"""
REFERENCES = {"a": ["a dog runs", "a cat"], "b": ["two men talk"]}
CAPTIONS = {"a": "a dog", "b": "two men talk"}


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    (tmp_path / "mine.py").write_text(SOURCE)
    invalidate_caches()
    yield tmp_path / "mine.py"
    sys.modules.pop("mine", None)


def verb(*arguments):
    command = [sys.executable, "-P", "-c", "from avcap.cli import main; main()", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_it_is_scored(write_lines):
    write_lines("references.jsonl", [{"id": i, "caption": text} for i, own in REFERENCES.items() for text in own])
    write_lines("ours.jsonl", [{"id": i, "caption": text} for i, text in CAPTIONS.items()])
    options = ["--references", "references.jsonl", "--metric", "mine:Overlap", "--metric", "rouge_l", "--json"]
    row = json.loads(verb("score", "ours.jsonl", *options))
    assert (row["overlap_low"], row["overlap"], row["overlap_high"]) == pytest.approx((2 / 3, 5 / 6, 1))
    assert row["rouge_l"] > 0.8


def test_it_is_a_utility(write_lines):
    hypotheses = {"rain": -1, "a dog runs": -1.1, "a dog": -1.1, "a cat runs": -1.1}
    write_lines("n.jsonl", [{"id": "a", "hypotheses": [{"caption": c, "logprob": p} for c, p in hypotheses.items()]}])
    assert json.loads(verb("mbr", "n.jsonl", "--utility", "mine:Overlap", "-o", "-"))["caption"] == "a dog runs"
    assert avcap.mbr("n.jsonl", "mine:Brevity", validation={"a": ["rain"]}) == {"a": "rain"}  # its scores are negative


def test_it_is_in_the_key_with_its_code(source):
    before = ScoreSettings(metrics=["mine:Overlap"]).key()
    source.write_text(SOURCE + "# a comment\n")
    assert ScoreSettings(metrics=["mine:Overlap"]).key() == before
    source.write_text(SOURCE.replace("max(", "min("))
    assert ScoreSettings(metrics=["mine:Overlap"]).key() != before
    assert (find_metric("mine:Brevity").name, find_metric("BLEU").identity) == ("short", "")


def test_the_default_key_is_the_one_in_stored_results():
    stored = {"official": False, "bootstrap_samples": 1000, "confidence": 0.95, "seed": 0}
    assert ScoreSettings().key() == {"scoring": stored}


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        (["mine:Missing"], "Cannot import the metric"),
        (["json:JSONDecoder"], "not a subclass of Metric from avcap.metrics.base"),
        (["mine:Metric"], "must define score"),
        (["mine:Undefined"], "gave nan for 'a dog'"),
        (["mine:Cider"], "clashes"),
        (["mine:Escaping"], "file names"),
        (["mine:Overlap", "mine:Twin"], "both called 'overlap'"),
    ],
)
def test_mistakes_are_explained(metrics, message):
    with pytest.raises(avcap.UserError, match=message):
        avcap.score(CAPTIONS, REFERENCES, metrics=metrics)


def test_the_registry_is_light():
    code = "import sys, avcap.metrics.settings, avcap.settings.scoring; print({'numpy', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
