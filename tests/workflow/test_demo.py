"""The default run, whole: real encoders on rendered clips."""

import re

import pytest
from projects import call, read_rows

pytestmark = pytest.mark.slow


def test_fusion_wins_and_listens_for_the_sound_words(tmp_path):
    printed = call(tmp_path, "avcap", "run", "--cores", "2")
    scores = {
        row["system"]: row for row in read_rows(tmp_path / "results/demo/demo/scores.csv") if row["split"] == "test"
    }
    for metric in ("bleu4", "meteor", "rouge_l", "cider"):
        unimodal = max(float(scores[name][metric]) for name in ("vgg16", "xclip", "mfcc"))
        assert float(scores["vgg16+xclip+mfcc"][metric]) > unimodal
    unimodal = max(float(scores[name]["bleu4"]) for name in ("vgg16", "xclip", "mfcc"))
    assert float(scores["vgg16+xclip+mfcc"]["bleu4"]) >= max(0.9, unimodal + 0.2)
    on_sound, on_other = re.search(r"(\d\.\d+) for the sound words, and (\d\.\d+) for the other", printed).groups()
    assert float(on_sound) > float(on_other)
    assert "synthetic" in printed
    assert "Nothing to be done" in call(tmp_path, "avcap", "run")
