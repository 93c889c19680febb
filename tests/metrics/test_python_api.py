"""The names in the manual's table of the Python API."""

import numpy as np
import pytest

from avcap.commands.score import score_systems
from avcap.decoding.mbr import choose, make_utility
from avcap.formats.outputs import Hypothesis
from avcap.metrics.evaluate import Evaluator, compare
from avcap.metrics.scorer import Scorer
from avcap.metrics.tokenizer import tokenize
from avcap.settings.scoring import MbrSettings, ScoreSettings


def test_scoring(corpus):
    references, captions = corpus
    [row] = (evaluation.as_dict() for evaluation in score_systems([captions], references, split="test"))
    evaluation = Evaluator(references, "test", ScoreSettings()).evaluate(captions, "system1", "given")
    assert evaluation.as_dict() == row
    assert compare(evaluation, evaluation)["cider"].difference == 0
    scorer = Scorer(references, ["cider"])
    each = scorer.sentences(list(captions), list(captions.values()))["cider"]
    assert [each.mean(), scorer.corpus(captions)["cider"]] == pytest.approx([row["cider"]] * 2)


def test_decoding(corpus):
    texts = ["rain falls", "A dog runs.", "a dog runs home", "the dog runs"]
    systems = [(1, [Hypothesis(text, -1) for text in texts])]
    utility = make_utility("cider", MbrSettings(), corpus[0].values())
    matrix = utility([tokenize(text) for text in texts])
    assert choose(systems, utility, [1]) == [texts[matrix.sum(axis=1).argmax()]] != ["rain falls"]

    def by_length(sentences):
        return np.array([[len(tokens)] * len(sentences) for tokens in sentences])

    assert choose(systems, by_length, [1]) == ["a dog runs home"]
