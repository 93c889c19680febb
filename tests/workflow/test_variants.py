"""Which runs `seeds` and `sweep` ask for, and how seeds enter the bootstrap."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from projects import write_rows

from avcap import UserError
from avcap.core.settings import Name
from avcap.metrics.seeds import resample_seeds
from avcap.plan.experiment import Plan
from avcap.plan.variants import _slug
from avcap.report.setup import setup_of
from avcap.settings.overrides import parse_assignments


def plan(systems, **config):
    return Plan({"systems": systems, **config}, "unused")


def test_a_system_varies_only_with_what_changes_it_and_late_systems_keep_to_one_seed():
    fixed = {"name": "fixed", "encoders": "mfcc", "model": {"cells": 7}}
    systems = ["mfcc", fixed, "memory", {"name": "all", "late": ["mfcc", "fixed", "memory"]}]
    planned = plan(systems, seeds=[0, 1], sweep={"model.cells": [8, 16], "systems.all.screen": [0, 0.5]})
    assert [len(runs) for runs in planned.rows().values()] == [2, 2, 2, 1, 2, 2, 2, 2]
    late = planned.systems["all.cells-16.screen-0.5.seed-1"]
    assert [member.name for member in late.members] == ["mfcc.cells-16.seed-1", "fixed.seed-1", "memory"]
    assert (late.screen, late.members[0].model.cells, late.members[1].training.seed) == (0.5, 16, 1)


@pytest.mark.parametrize(
    "written", ["sweep.model.cells=8,16", "sweep.model.cells=[8, 16]", "sweep={model.cells: [8, 16]}"]
)
def test_a_sweep_may_be_written_in_any_way(written):
    assert list(plan("mfcc", **parse_assignments([written, "seeds=3"])).systems) == ["mfcc.cells-8", "mfcc.cells-16"]


def test_a_swept_encoder_has_features_for_each_value():
    assert len(plan("mfcc", sweep={"encoders.mfcc.frames_per_vector": [4, 20]}).encoders) == 2


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"sweep": {"model.cels": [1, 2]}}, "sweep.model.cels. Did you mean 'cells'"),
        ({"sweep": {"model.cells": [1, -2]}}, "cannot be -2"),
        ({"sweep": {"model.cells": []}}, "at least 1"),
        ({"sweep": {"dataset.split_seed": [1, 2]}}, "cannot be swept"),
        ({"sweep": {"training.seed": [1, 2]}}, "as `seeds`"),
        ({"sweep": {"memory.nbest": [1, 2]}}, "changes none"),
        ({"sweep": {"systems.other.k": [1, 2]}}, "with that `name`"),
        ({"sweep": {"model.cells": [1, 2]}, "report": {"splits": "test"}}, "needs val"),
        ({"sweep": {f"model.{key}": list(range(1, 99)) for key in ("cells", "embedding")}}, "limit is 1,000"),
        ({"seeds": [1, 1]}, "twice"),
    ],
)
def test_a_mistake_stops_the_plan(config, message):
    with pytest.raises(UserError, match=message):
        plan("mfcc", **config)


@given(st.lists(st.text(max_size=40), min_size=2, max_size=2, unique=True))
def test_any_two_values_get_distinct_safe_names(values):
    names = [f"system.key-{_slug(value)}" for value in values]
    assert len({Name.__metadata__[0].func(name).casefold() for name in names}) == 2


@pytest.mark.parametrize(
    ("splits", "scored"), [(["", "", ""], "abc"), (["train", "val", "val"], "bc"), (["train", "val", "test"], "c")]
)
def test_another_data_set_is_scored_on_its_last_split_or_whole(tmp_path, splits, scored):
    write_rows(
        tmp_path / "all.csv",
        [
            ("id", "url", "caption", "split"),
            *((i, f"http://user:secret@127.0.0.1/{i}", "a dog", x) for i, x in zip("abc", splits, strict=True)),
        ],
    )
    other = {"captions": str(tmp_path / "all.csv"), "youtube_url": "http://user:secret@127.0.0.1/{id}?key=secret"}
    planned = plan("mfcc", evaluate_on={"other": other})
    assert "".join(clip.id for clip in planned.other_datasets["other"].test_clips.clips) == scored
    assert "secret" not in str(setup_of(planned))


@pytest.mark.parametrize("url", ["http://127.0.0.1/v?key=secret&v={id}", "http://me:a@secret@127.0.0.1/v?v={id}"])
def test_the_recorded_settings_hold_no_query_or_password(url):
    recorded = setup_of(plan("mfcc", dataset={"youtube_url": url}))["settings"]
    assert recorded["dataset"]["youtube_url"] == "http://127.0.0.1/v"


@given(st.integers(0, 99), st.integers(2, 8))
def test_resampled_seeds_give_the_standard_error_of_their_mean(seed, seeds):
    scores = np.random.default_rng(seed).normal(10, size=seeds)
    samples = resample_seeds(np.repeat(scores[:, None], 20_000, 1), seed)
    assert samples.std() == pytest.approx(scores.std(ddof=1) / seeds**0.5, rel=0.05)
    assert samples.mean() == pytest.approx(scores.mean(), abs=0.05)
