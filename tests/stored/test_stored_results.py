"""A project that release 0.2.0 ran on generated clips. It has a memory, local weights and an encoder of its own."""

import tarfile
from pathlib import Path

import pytest
from projects import dry_run, logged, read_rows, run

from avcap.formats.store import Store

pytestmark = pytest.mark.slow
COSTLY = ["old/models/m*/[mh]*", "old/nbest/*/*", "texts/*/*.npy"]


@pytest.fixture
def project(tmp_path):
    with tarfile.open(Path(__file__).parent / "version1/project.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def state(results):
    files = {file: (file.stat().st_ino, file.read_bytes()) for pattern in COSTLY for file in results.glob(pattern)}
    features = {}
    for file in results.glob("features/*/*.h5"):
        with Store(file) as store:
            features[file] = {clip_id: store[clip_id][()].tobytes() for clip_id in store}
    return files, features


def test_nothing_costly_is_made_again_even_after_the_clips_are_touched(project):
    results = project / "results/videos"
    before, scores = state(results), read_rows(results / "old/scores.csv")
    assert (len(before[0]), len(before[1])) == (10, 3)
    run(project, target=["features"])
    assert logged(results, "Computed (\\d+)", "logs/features/*.log") == [0, 0, 0]
    for file in [*project.glob("videos/*"), *project.glob("siglip/*"), project / "more.txt", project / "mine.py"]:
        file.touch()
    run(project)
    assert state(results) == before
    assert read_rows(results / "old/scores.csv") == scores
    assert "Nothing to be done" in dry_run(project)


def test_a_model_with_other_settings_is_not_adopted(project):
    run(project, "model.cells=3", "systems=mine+mfcc", "texts.captions=[]", target=["train"])
    assert '"cells": 3' in (project / "results/videos/old/models/mine+mfcc/model.json").read_text()
