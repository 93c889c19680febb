import gzip
import json
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pycocoevalcap.meteor.meteor import Meteor

from avcap.core.errors import UserError
from avcap.metrics.hashing import line_keys
from avcap.metrics.meteor import paraphrases
from avcap.metrics.meteor.metric import meteor_matrix
from avcap.metrics.meteor.normalise import normalise
from avcap.metrics.meteor.stemmer import stem
from avcap.metrics.scorer import Scorer
from avcap.metrics.tokenizer import tokenize


@pytest.fixture(scope="module")
def check_against_jar(java):
    jar = Meteor()

    def check(clips):
        """Each clip is a caption and its references."""
        references = {str(n): found for n, (_, found) in enumerate(clips)}
        captions = {str(n): caption for n, (caption, _) in enumerate(clips)}
        total, each = jar.compute_score(
            {clip: [" ".join(tokenize(text)) for text in found] for clip, found in references.items()},
            {clip: [" ".join(tokenize(text))] for clip, text in captions.items()},
        )
        scorer = Scorer(references, ["meteor"])
        assert scorer.sentences(list(captions), list(captions.values()))["meteor"] == pytest.approx(each, abs=1e-9)
        assert scorer.corpus(captions)["meteor"] == pytest.approx(total, abs=1e-9)

    return check


def test_equals_the_jar(check_against_jar, make_captions):
    check_against_jar([(*make_captions(1), make_captions(1 + n % 3)) for n in range(1500)])


def test_equals_the_jar_where_the_beam_overflows(check_against_jar, make_captions):
    long = [(*make_captions(1, sentences=n), make_captions(1, sentences=n)) for n in range(2, 25)]
    check_against_jar([*long, ("a man " * 40, ["a man " * 41]), (long[-1][0], [long[-1][0]])])


def test_equals_the_jar_on_ties_and_empty_captions(check_against_jar):
    tie = ("a man and woman are laying on a floor", ["a man dances", "a man performs on a stage"])
    check_against_jar(
        [tie, (tie[0], tie[1][::-1]), ("", ["a dog"]), ("a ||| dog", ["a dog"]), ("cat", ["up", "to it"])]
    )


def test_equals_the_jar_on_single_words(check_against_jar):
    words = ["dog", "dogs", "car", "auto", "motorcar", "tv", "v8"]
    check_against_jar([(caption, [reference]) for caption in words for reference in words])


def test_equals_the_jar_on_real_pairs(check_against_jar, real_data):
    draw = random.Random(0)
    clips = list(json.loads((real_data / "msvd/raw_captions.json").read_text()).values())
    check_against_jar([(draw.choice(clip), [draw.choice(clip)]) for clip in draw.choices(clips, k=5000)])


def test_the_matrix_equals_scoring_each_pair(make_captions):
    captions = make_captions(20)
    scorer = Scorer({str(n): [caption] for n, caption in enumerate(captions)}, ["meteor"])
    expected = [scorer.sentences([str(n) for n in range(20)], [caption] * 20)["meteor"] for caption in captions]
    assert meteor_matrix([tokenize(caption) for caption in captions]) == pytest.approx(np.array(expected))


@pytest.mark.parametrize(
    ("caption", "reference", "weight"),
    [("dog", "dog", 1), ("dogs", "dog", 0), ("car", "motorcar", 0.8), ("car", "egg", 0)],
)
def test_single_words(caption, reference, weight):
    # "dogs" matches by stem and as a synonym. Neither match is then forced, and the jar's search takes neither.
    assert meteor_matrix([[caption], [reference]])[0, 1] == pytest.approx(weight)


def test_stems_and_normal_forms():
    words = ["running", "skies", "generously", "hoped", "ponies", "relational", "agreed", "university"]
    assert [stem(word) for word in words] == ["run", "sky", "generous", "hope", "poni", "relat", "agre", "univers"]
    assert " ".join(normalise(["u.s.", "t-shirt", "'s", "3:30", "n't", "etc."])) == "us t shirt ' s 3 : 30 n 't etc ."


def test_the_longest_sentences():
    longest = [f"w{n}x" * 2 for n in range(1000)]
    assert meteor_matrix([longest, longest[::-1]])[0, 1] == pytest.approx(0.4)  # every word matches, each on its own
    with pytest.raises(UserError, match="1,000 words"):
        meteor_matrix([[*longest, "more"]])


@pytest.fixture
def table(tmp_path):
    (tmp_path / "table.gz").write_bytes(gzip.compress(b"0.1\na man\na guy\n0.2\na man\nsomeone\n0.3\ncar\nauto\n"))
    return tmp_path / "table.gz"


def assert_whole(index):
    [source] = np.flatnonzero(index.sources == line_keys(b"a man\n"))
    assert list(index.targets[index.firsts[source] : index.lasts[source]]) == list(line_keys(b"a guy\nsomeone\n"))


def test_jobs_that_start_together_index_once(table, tmp_path, monkeypatch, capsys):
    builds, build = [], paraphrases._build
    monkeypatch.setattr(paraphrases, "_build", lambda path: builds.append(path) or build(path))
    with ThreadPoolExecutor(4) as pool:
        for index in pool.map(lambda _: paraphrases.open_index(table, tmp_path / "cache/index.npy"), range(4)):
            assert_whole(index)
    assert len(builds) == 1
    assert "indexing METEOR's paraphrases" in capsys.readouterr().err


def test_a_cut_index_is_rebuilt(table, tmp_path):
    path = tmp_path / "index.npy"
    paraphrases.open_index(table, path)
    path.write_bytes(path.read_bytes()[:-8])
    assert_whole(paraphrases.open_index(table, path))


def test_works_without_a_writable_cache(table, capsys):
    assert_whole(paraphrases.open_index(table, table / "not a folder/index.npy"))
    assert "AVCAP_CACHE" in capsys.readouterr().err


def test_the_index_goes_where_downloads_go(table, tmp_path, monkeypatch):
    monkeypatch.setenv("AVCAP_CACHE", str(tmp_path / "mine"))
    monkeypatch.setattr(paraphrases, "installed_file", lambda _: table)
    assert_whole(paraphrases.load_paraphrases.__wrapped__())
    assert len(list(tmp_path.glob("mine/meteor-*.npy"))) == 1
