import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from sacrebleu import BLEU

from avcap.commands.score import score_systems
from avcap.core.errors import UserError
from avcap.metrics.bleu import bleu_matrix
from avcap.metrics.cider import Idf, cider_matrix
from avcap.metrics.scorer import Scorer
from avcap.metrics.sentences import References
from avcap.metrics.tokenizer import tokenize

sentence = st.lists(st.sampled_from(["a", "man", "dog", "runs", "1 1/2"]), min_size=1, max_size=8).map(" ".join)
clips = st.lists(st.tuples(sentence, st.lists(sentence, min_size=1, max_size=4)), min_size=2, max_size=6)


@given(clips)
def test_equals_pycocoevalcap(clips):
    references = {str(n): found for n, (_, found) in enumerate(clips)}
    captions = {str(n): caption for n, (caption, _) in enumerate(clips)}
    truth = {clip: [" ".join(tokenize(text)) for text in found] for clip, found in references.items()}
    results = {clip: [" ".join(tokenize(text))] for clip, text in captions.items()}
    totals, each = Bleu(4).compute_score(truth, results, verbose=0)
    expected = {f"bleu{n + 1}": (totals[n], each[n]) for n in range(4)}
    expected |= {"rouge_l": Rouge().compute_score(truth, results), "cider": Cider().compute_score(truth, results)}

    scorer = Scorer(references, list(expected))
    corpus, sentences = scorer.corpus(captions), scorer.sentences(list(captions), list(captions.values()))
    for name, (total, singles) in expected.items():
        assert corpus[name] == pytest.approx(total, abs=1e-9)
        assert sentences[name] == pytest.approx(singles, abs=1e-9)


@pytest.mark.parametrize("dataset", ["msvd", "msrvtt"])
def test_public_systems_get_their_recorded_scores(real_data, dataset, monkeypatch):
    monkeypatch.setenv("PATH", "")
    folder = real_data / "outputs"
    rows = [row for row in csv.DictReader((folder / "scores.csv").read_text().splitlines()) if dataset in row["file"]]
    found = score_systems([folder / row["file"] for row in rows], folder / dataset / "references.csv")
    assert found
    for row, evaluation in zip(rows, found, strict=True):
        assert evaluation.scores == pytest.approx({name: float(row[name]) for name in evaluation.scores}, abs=1e-6)


def test_bleu_matrix_equals_sacrebleu(make_captions):
    sentences = [tokenize(caption) for caption in make_captions(25)]
    peer = BLEU(smooth_method="add-k", smooth_value=1, tokenize="none", effective_order=True)
    expected = [[peer.sentence_score(" ".join(a), [" ".join(b)]).score / 100 for b in sentences] for a in sentences]
    assert bleu_matrix(sentences, 1) == pytest.approx(np.array(expected), abs=1e-4)


def test_cider_matrix_equals_scoring_against_one_reference(make_captions):
    captions = make_captions(12)
    sentences = [tokenize(caption) for caption in captions]
    scorer = Scorer({str(n): [caption] for n, caption in enumerate(captions)}, ["cider"])
    expected = [scorer.sentences([str(n) for n in range(12)], [caption] * 12)["cider"] for caption in captions]
    assert cider_matrix(sentences, Idf.of_clips([text] for text in captions)) == pytest.approx(np.array(expected))


def test_idf_is_the_same_when_counted_in_batches(make_captions):
    clips = [make_captions(2) for _ in range(450)]
    for whole, batched in zip(Idf.of_references(References(clips)), Idf.of_clips(clips), strict=True):
        assert np.array_equal(whole, batched)


def test_rewards_may_repeat_and_skip_clips(corpus):
    references, captions = corpus
    scorer = Scorer(references)
    everything = scorer.sentences(list(captions), list(captions.values()))
    picked = ["clip7", "clip3", "clip7"]
    for name, scores in scorer.sentences(picked, [captions[clip] for clip in picked]).items():
        assert scores == pytest.approx(everything[name][[7, 3, 7]])


@pytest.mark.parametrize("references", [["a dog runs", "..."], ["..."]])
def test_empty_captions_score_zero(references):
    scores = Scorer({"a": references, "b": references[::-1]}).corpus({"a": "", "b": " . "})
    assert scores == {"bleu4": 0, "meteor": 0, "rouge_l": 0, "cider": 0}


@pytest.mark.parametrize(
    ("references", "metrics", "message"),
    [
        ({"a": ["x"]}, ["rouge"], "Did you mean 'rouge_l'"),
        ({}, ["cider"], "no reference"),
        ({"a": []}, ["cider"], "'a'"),
    ],
)
def test_bad_requests(references, metrics, message):
    with pytest.raises(UserError, match=message):
        Scorer(references, metrics)
