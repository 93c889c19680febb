import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from projects import dry_run

import avcap
from avcap.plan import threads
from avcap.plan.threads import MOST_THREADS, Threads
from avcap.project import ROOT


@pytest.mark.parametrize(("cores", "expected"), [(2, [2, 1, 1, 1, 1]), (4, [1] * 8), (8, [3, 3, 2]), (64, [8, 8])])
def test_the_largest_systems_get_the_spare_cores(cores, expected):
    assert [Threads(cores, "cpu").for_system(rank, len(expected)) for rank in range(len(expected))] == expected


@given(st.integers(1, MOST_THREADS), st.integers(1, 40))
def test_systems_fill_a_whole_number_of_rounds_and_features_fill_the_machine(cores, jobs):
    dealt = Threads(cores, "cpu")
    assert sum(dealt.for_system(rank, jobs) for rank in range(jobs)) % cores == 0
    assert dealt.for_batches(jobs) == cores


@pytest.mark.parametrize(
    ("device", "cards", "expected"),
    [("auto", 0, 2), ("auto", 1, 16), ("auto", 4, 4), ("cuda", 2, 8), ("cuda:1", 4, 16)],
)
def test_a_job_runs_on_each_card_that_torch_can_use(monkeypatch, device, cards, expected):
    monkeypatch.setattr(threads, "usable_cards", lambda: cards)
    assert Threads(16, device).for_system(0, systems=8) == expected


def test_a_cluster_s_job_gets_the_threads_that_its_profile_asks_for(tmp_path):
    avcap.init(tmp_path)
    profile = yaml.safe_load((ROOT / "profiles/slurm/config.yaml").read_text())
    del profile["executor"]  # its plugin is an extra
    profile["set-threads"]["features_shard"] = 777
    (tmp_path / "profiles/slurm/config.yaml").write_text(yaml.safe_dump(profile))
    printed = dry_run(tmp_path, arguments=["--profile", "profiles/slurm", "--quiet", "host"])
    assert set(re.findall(r"rule features_shard:.*?threads: (\d+)", printed, re.DOTALL)) == {"777"}
