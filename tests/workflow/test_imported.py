"""A project with captions and features from elsewhere, and no videos."""

import numpy as np
import pytest
import yaml
from builders import counting_video
from projects import SMALL, call, dry_run, planned, read_rows, run, write_rows
from setting_changes import WITHOUT_VIDEOS, assignments

import avcap

pytestmark = pytest.mark.slow

COLOURS = ["red", "green", "blue"]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    avcap.init(folder := tmp_path_factory.mktemp("imported"))
    (folder / "vectors").mkdir()
    write_rows(folder / "captions.csv", [("id", "caption"), *((n, f"a {COLOURS[n % 3]} ball") for n in range(30))])
    for number in range(1, 30):
        np.save(folder / f"vectors/{number}.npy", np.eye(3, dtype=np.float16)[[number % 3] * 2])
    config = SMALL | {
        "experiment": "trial",
        "dataset": {"name": "small", "captions": "captions.csv", "videos": False},
        "encoders": {"mine": {"model": "imported", "path": "vectors"}},
        "systems": ["mine"],
    }
    (folder / "config/config.yaml").write_text(yaml.safe_dump(config))
    assert "no features for 1 of 30 clips (0: no array" in run(folder)
    return folder


def test_it_trains_and_scores(project):
    assert {row["system"] for row in read_rows(project / "results/small/trial/scores.csv")} == {"mine"}
    assert {row["used"] for row in read_rows(project / "results/small/trial/clips.csv")} == {"yes"}


@pytest.mark.parametrize("key", WITHOUT_VIDEOS)
def test_a_setting_reruns_only_what_it_changes(project, key):
    (project / "videos").mkdir(exist_ok=True)
    counting_video(project / "videos/1.mp4", 24)
    assert set(planned(project, *assignments(key, WITHOUT_VIDEOS))) == WITHOUT_VIDEOS[key][1]


def test_a_new_file_is_imported(project):
    assert not planned(project)
    np.save(project / "vectors/0.npy", np.ones(3))
    assert {"features_shard", "train_system"} <= set(planned(project))


def test_what_needs_videos_is_refused(project):
    assert "only imported features" in dry_run(project, "systems=[mine+mfcc]", fails=True)
    video, model = counting_video(project / "a.mp4", 24), "results/small/trial/models/mine"
    assert "made elsewhere" in call(project, "avcap", "caption", video, "--model", model, fails=True)
