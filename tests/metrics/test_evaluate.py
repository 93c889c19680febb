import json
import subprocess
import sys

import numpy as np
import pytest

from avcap.commands.score import command, score, score_systems
from avcap.core.errors import UserError
from avcap.metrics import bootstrap
from avcap.metrics.base import Metric
from avcap.metrics.evaluate import Evaluator, compare
from avcap.metrics.settings import ScoreSettings


@pytest.fixture
def files(corpus, write_lines):
    """References, with a split for each clip, and two systems."""
    references, captions = corpus
    rows = [{"id": clip, "caption": text, "split": "test"} for clip, found in references.items() for text in found]
    return (
        write_lines("references.jsonl", rows),
        write_lines("poor.jsonl", [{"id": clip, "caption": text} for clip, text in (captions | {"clip0": ""}).items()]),
        write_lines("good.jsonl", [{"id": clip, "caption": found[0]} for clip, found in references.items()]),
    )


def test_an_evaluation(corpus, files):
    row = Evaluator(corpus[0], "val", ScoreSettings()).evaluate(files[1]).as_dict()
    assert (row["system"], row["split"], row["clips"], row["empty_captions"]) == ("poor", "val", 40, 1)
    assert "tok:ptb-3.4.1|meteor:1.5|split:val|clips:40" in row["signature"]
    for name in ("bleu4", "meteor", "rouge_l", "cider"):
        assert row[f"{name}_low"] < row[name] < row[f"{name}_high"]


def test_the_order_of_clips_changes_nothing(corpus):
    references, captions = corpus
    one = score(captions, references)
    other = score(dict(reversed(captions.items())), dict(reversed(references.items())))
    assert one.as_dict() == pytest.approx(other.as_dict())


def test_the_interval_of_a_mean_is_the_textbook_one():
    values = np.random.default_rng(0).normal(size=400)
    draws = bootstrap.resample({"mean": Metric()}, {"mean": np.column_stack([values, np.ones(400)])}, 4000, 0)["mean"]
    error = values.std() / 20
    assert bootstrap.interval(draws, 0.95) == pytest.approx(values.mean() + np.array([-1.96, 1.96]) * error, abs=0.01)
    assert bootstrap.p_value(draws - draws.mean() + 1.96 * error) == pytest.approx(0.05, abs=0.015)


def test_the_paired_test(files):
    references, *systems = files
    poor, good = score_systems(systems, references)
    assert all(test.difference > 0 and test.p_value < 0.01 for test in compare(good, poor).values())
    assert set(compare(poor, poor).values()) == {(0, 1)}
    with pytest.raises(UserError, match="one signature"):
        compare(good, score(systems[0], references, seed=1))


def test_cider_of_one_clip_is_explained(write_lines, capsys):
    path = write_lines("one.jsonl", [{"id": "a", "caption": "a dog runs"}])
    assert score(path, path).scores["cider"] is None
    command([path], path)
    assert "CIDEr is undefined for a single clip" in capsys.readouterr().out


@pytest.mark.parametrize(("longest", "is_noted"), [("a dog barks", True), ("a big dog barks", False)])
def test_bleu_of_captions_that_are_too_short_is_explained(longest, is_noted):
    captions = {"a": "rain", "b": longest}
    found = score(captions, {clip: [text] for clip, text in captions.items()}, metrics=["bleu2", "bleu4"])
    assert (found.scores["bleu4"] < 0.1) == is_noted
    assert found.note == is_noted * "BLEU-4 is near 0 even for right captions, since every reference has under 4 words."


def test_missing_and_extra_ids_are_named(corpus):
    references, captions = corpus
    del captions["clip3"]
    with pytest.raises(UserError, match=r"no caption for 1 .*'clip3'.* lack \('stray'\)"):
        score(captions | {"stray": "x"}, references)
    assert score(captions, references, subset=True).clips == 39


def test_a_split_selects_clips(files):
    references, system, _ = files
    with references.open("a") as file:
        file.write('{"id": "other", "caption": "a cat", "split": "train"}\n')
    assert score(system, references, split="test").clips == 40
    with pytest.raises(UserError, match="It has test, train"):
        score(system, references, split="val")


def test_the_table(files, capsys):
    command(list(files[1:]), files[0], metrics=["rouge_l"])
    header, _, good, test, _, empty, _ = capsys.readouterr().out.splitlines()
    assert (header.split(), good.split()) == (["system", "rouge_l"], ["good", "1.0000", "[1.000,", "1.000]"])
    assert test.endswith("p=0.001")
    assert empty == "poor: empty captions, which score 0: 1."


def test_the_command_prints_json_without_torch_or_java(files):
    program = "import sys; from avcap.cli import app; app(standalone_mode=False); assert 'torch' not in sys.modules"
    arguments = ["score", *files[1:], "--references", files[0], "--json"]
    printed = subprocess.check_output(["env", "PATH=", sys.executable, "-c", program, *arguments], text=True)
    poor, good = map(json.loads, printed.splitlines())
    assert list(poor)[:8] == ["system", "decoding", "split", "clips", "bleu4", "meteor", "rouge_l", "cider"]
    assert (good["baseline"], good["bleu4"]) == ("poor", pytest.approx(1))


def test_official_scores_agree_in_any_locale(java, corpus, monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Duser.language=de -Duser.country=DE")
    references, captions = corpus
    captions |= {"clip1": "", "clip2": "\ufeffA man\r\ntalks ||| to\ra café"}
    official = score(captions, references, official=True)
    assert official.signature.startswith("pycocoevalcap:1.2|")
    assert official.scores == pytest.approx(score(captions, references).scores, abs=1e-9)


def test_official_scoring_says_that_it_needs_java(corpus, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UserError, match="needs Java"):
        score(corpus[1], corpus[0], official=True)
