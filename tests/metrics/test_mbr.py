import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avcap.commands.mbr import mbr
from avcap.commands.score import score_systems
from avcap.core.atomic import staged
from avcap.core.errors import UserError
from avcap.decoding.mbr import choose, make_utility
from avcap.formats.outputs import Hypothesis, read_output, write_nbest
from avcap.metrics.catalog import UTILITIES
from avcap.settings.hardware import Hardware
from avcap.settings.scoring import MbrSettings
from avcap.systems.jobs import Inputs, Outputs
from avcap.systems.late import LateSystem
from avcap.systems.outside import OutsideSystem

BLEU = make_utility("bleu", MbrSettings())
LONER, CROWD = "two cats sleep on the sofa", "a man is playing a guitar"
# The likeliest caption stands alone, and the others agree.
LIST = [Hypothesis(LONER, -1), Hypothesis(CROWD, -3), Hypothesis(CROWD[2:], -3), Hypothesis(CROWD[:-7], -3)]
TRAINING = {"x": [LONER], "y": [CROWD], "z": ["rain falls"]}

sentences = st.lists(st.sampled_from(["a", "man", "dog", "runs"]), min_size=1, max_size=5).map(" ".join)
lists = st.lists(st.builds(Hypothesis, sentences, st.floats(-9, 0)), min_size=1, max_size=5)


@given(st.lists(st.tuples(st.floats(0.1, 3), lists), min_size=1, max_size=3), st.floats(0, 2), st.floats(0, 1))
def test_the_choice_has_the_highest_expected_utility(systems, scale, power):
    def expected_utility(candidate):
        total = 0
        for weight, hypotheses in systems:
            odds = [math.exp(scale * logprob / (len(text.split()) + 1) ** power) for text, logprob in hypotheses]
            gains = [BLEU([candidate.split(), text.split()])[0, 1] for text, _ in hypotheses]
            total += weight * sum(p * gain for p, gain in zip(odds, gains, strict=True)) / sum(odds)
        return total

    [chosen] = choose(systems, BLEU, [scale], power)
    assert expected_utility(chosen) == pytest.approx(max(expected_utility(h.caption) for _, hs in systems for h in hs))


@pytest.mark.parametrize("name", [name for name, metric in UTILITIES.items() if not metric.has_network])
def test_the_scale_trades_probability_against_agreement(name):
    assert choose([(1, LIST)], make_utility(name, MbrSettings(), TRAINING.values()), [5, 0]) == [
        LONER,
        CROWD,
    ]


def test_spellings_add_up_and_the_first_is_kept():
    systems = [(1.5, [Hypothesis(LONER, 0)]), (1, [Hypothesis("A dog runs.", 0)]), (1, [Hypothesis("a dog runs", 0)])]
    assert choose(systems, BLEU, [1]) == ["A dog runs."]


def test_empty_and_impossible_hypotheses_lose():
    hypotheses = [Hypothesis("", 0), Hypothesis(LONER, -math.inf), Hypothesis(CROWD, -50)]
    assert choose([(1, hypotheses)], BLEU, [0, 1]) == [CROWD, CROWD]
    assert choose([(1, hypotheses[:1])], BLEU, [1]) == [""]


def test_refuses_too_many_hypotheses():
    with pytest.raises(UserError, match="limit is 4,000"):
        choose([(1, [Hypothesis(f"word{n}", 0) for n in range(4001)])], BLEU, [1])


@pytest.fixture
def nbest(tmp_path):
    def write(name, *clips):
        write_nbest(tmp_path / name, ((clip, LIST) for clip in clips))
        return tmp_path / name

    return write


def fuse(folder, lists, weights, validation, test, screen=0, **settings):
    """Both jobs of a late system. Returns the validation and test captions, and what was chosen."""
    members = [OutsideSystem(name=f"member{k}") for k in range(len(lists))]
    system = LateSystem.of(members, weights, screen=screen, mbr=MbrSettings(**settings), folder=folder / "late")
    inputs = Inputs({"train": TRAINING, "val": validation, "test": dict.fromkeys(test)}, member_lists=lists)
    val, test, choices = folder / "out.val", folder / "out.test", folder / "choices"
    with staged(system.folder) as new:
        system.build(inputs, new, Hardware(threads=2))
    system.generate(inputs, Outputs("late", {"val": [val], "test": [test]}, choices=[choices]), Hardware(threads=2))
    return read_output(val), read_output(test), json.loads(choices.read_text())


def run_stage(folder, members, utility="bleu", truth=CROWD, **settings):
    validation = {"v1": [truth], "v2": ["rain falls"]}
    return fuse(folder, members, (), validation, ["t2", "t1"], utilities=[utility], **settings)


@pytest.mark.parametrize("utility", MbrSettings().utilities)
@pytest.mark.parametrize(("truth", "scale"), [(CROWD, 0), (LONER, 5)])
def test_the_stage_picks_the_scale_on_validation_clips(tmp_path, nbest, utility, truth, scale):
    members = [[nbest("val", "v1", "v2"), nbest("test", "t1", "t2")], [nbest("outside", "extra", "t1", "t2")]]
    val, test, choices = run_stage(tmp_path, members, utility, truth, scales=(5, 0))
    assert list(test.items()) == [("t2", truth), ("t1", truth)]
    assert val == {"v1": truth, "v2": truth}
    assert (choices["scale"], [trial["scale"] for trial in choices["tried"]]) == (scale, [5, 0])


@pytest.mark.parametrize(
    ("screen", "winner", "left_out"), [(0, "snow melts in may", 0), (0.3, "rain falls all day", 1)]
)
def test_a_member_that_fails_on_validation_clips_is_screened_out(tmp_path, screen, winner, left_out):
    members = [[tmp_path / "apt"], [tmp_path / "inept"]]
    for [file], caption in zip(members, ["rain falls all day", "snow melts in may"], strict=True):
        write_nbest(file, ((clip, [Hypothesis(caption, 0)]) for clip in ("v", "t")))
    _, test, choices = fuse(tmp_path, members, [1, 9], {"v": ["rain falls all day"]}, ["t"], screen, utilities=["bleu"])
    assert test == {"t": winner}
    assert choices["left_out"] == [str(tmp_path / "inept")] * left_out


def test_the_stage_with_a_fixed_scale_or_no_validation_clips(tmp_path, nbest):
    _, test, choices = run_stage(tmp_path, [[nbest("all", "v1", "t1", "t2")]], scale=5)
    assert (test["t1"], choices["scale"]) == (LONER, 5)
    val, _, choices = run_stage(tmp_path, [[nbest("test", "t1", "t2")]])
    assert (val, choices["scale"], choices["tried"]) == ({}, 1, [])


def test_the_stage_names_missing_and_repeated_clips(tmp_path, nbest):
    with pytest.raises(UserError, match=r"short has no hypotheses .* 't2'"):
        run_stage(tmp_path, [[nbest("short", "t1")]])
    with pytest.raises(UserError, match=r"repeats clips .* 't1'"):
        run_stage(tmp_path, [[nbest("one", "t1"), nbest("two", "t1", "t2")]])


def test_the_verb_weighs_systems_and_tunes(tmp_path, nbest, write_lines):
    paths = [nbest("lists", "a", "b"), write_lines("single", [{"id": clip, "caption": "rain"} for clip in "ba"])]
    assert mbr(paths, "cider", weights=[1, 9], idf=TRAINING) == {"a": "rain", "b": "rain"}
    tuned = mbr(paths[0], "meteor", tmp_path / "out", validation={"b": [CROWD]})
    assert tuned == read_output(tmp_path / "out") == {"a": CROWD, "b": CROWD}


def test_the_verb_refuses_bad_requests(nbest):
    path = nbest("lists", "a")
    for message, arguments in {
        "at least two clips": {"utility": "cider"},
        "not a utility": {"utility": "spice"},
        "2 weights for 1": {"weights": [1, 2]},
        "at least one above 0": {"weights": [0]},
        "one of the inputs": {"output": path},
        "scale: it must be": {"scale": -1},
        "None of the validation": {"validation": {"other": ["x"]}},
        "no hypotheses": {"nbest": [path, nbest("more", "a", "b")]},
    }.items():
        with pytest.raises(UserError, match=message):
            mbr(**{"nbest": path, "utility": "bleu"} | arguments)


def test_beats_the_best_public_system(real_data):
    systems = sorted((real_data / "outputs/msrvtt").glob("faulkner_*.jsonl"))
    merged = [mbr(systems, utility, threads=1) for utility in MbrSettings().utilities]
    found = score_systems([*merged, *systems], real_data / "outputs/msrvtt/references.csv", bootstrap_samples=0)
    for evaluation, metric in zip(found, ["bleu4", "meteor", "cider"], strict=False):
        assert evaluation.scores[metric] > max(single.scores[metric] for single in found[len(merged) :])
