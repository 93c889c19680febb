"""Runs that are killed, fail, or meet each other."""

import resource
import shutil
import signal

import pytest
from projects import call, kill, planned, run, running

from avcap.encoders.extract import FRAMES_PER_BATCH

MODEL = "results/small/trial/models/colour"
STALLING = "encoders.colour={model: 'toy_encoders:Stalling'}"


def exists(project, pattern):
    return lambda: any(project.glob(pattern))


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_kill_during_features_loses_no_finished_clip(project, how):
    (project / "stall").touch()
    with running(project, STALLING, "systems=colour", until=exists(project, "stalled")) as process:
        kill(process, how)
    (project / "stall").unlink()
    run(project, STALLING, "systems=colour", target=["features"])
    (log,) = project.glob("results/small/logs/features/Stalling*.log")
    done = 2 * FRAMES_PER_BATCH["cpu"] // 3  # it stalls after two batches, and a clip gives three frames
    assert f"Computed {22 - done} clips and reused {done}" in log.read_text()


LONG = ["systems=colour", "training.max_epochs=100", "training.patience=100"]


@pytest.fixture(scope="module")
def whole(finished, tmp_path_factory):
    folder = shutil.copytree(finished, tmp_path_factory.mktemp("whole") / "copy")
    run(folder, *LONG, target=["train"])
    return folder


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_kill_during_training_ends_in_the_same_model(project, whole, tmp_path, how):
    # A minute between checkpoints is too long for a test.
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\nif '.build.py' in ' '.join(sys.orig_argv):\n"
        "    from avcap.training import fit\n    fit.SECONDS_PER_CHECKPOINT = 0.1\n"
    )
    with running(project, *LONG, until=exists(project, f"{MODEL}/.resume/*.pt"), modules=[tmp_path]) as process:
        kill(process, how)
    other = shutil.copytree(project, tmp_path / "other")

    run(project, *LONG, target=["train"])
    assert "Resuming after epoch" in (project / "results/small/trial/logs/models/colour.log").read_text()
    assert (project / MODEL / "model.safetensors").read_bytes() == (whole / MODEL / "model.safetensors").read_bytes()
    run(other, "systems=colour", "training.max_epochs=3", target=["train"])
    assert "Resuming" not in (other / "results/small/trial/logs/models/colour.log").read_text()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_kill_during_generation_is_made_good(project, how):
    shutil.rmtree(project / "results/small/trial/logs/generate")
    with running(
        project, "search.nbest=4", until=exists(project, "results/small/trial/logs/generate/*.log")
    ) as process:
        kill(process, how)
    run(project, "search.nbest=4")
    assert not planned(project, "search.nbest=4")
    for file in project.glob("results/small/trial/nbest/*/test.jsonl"):
        assert file.read_text().count("logprob") == 8 * 4


def test_a_second_run_leaves_a_live_one_alone(project):
    (project / "stall").touch()
    with running(project, STALLING, "systems=colour", until=exists(project, "stalled")) as first:
        assert "locked" in run(project, STALLING, "systems=colour", fails=True)
        (project / "stall").unlink()
        assert first.wait(180) == 0


@pytest.mark.parametrize("change", ["model.cells=300", "encoders.mfcc.frames_per_vector=2000"])
def test_a_full_disk_is_explained_and_the_last_good_model_stays(project, change):
    def allow_only_small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    models = project / "results/small/trial/models"
    good = (models / "colour+mfcc/model.safetensors").read_bytes()
    printed = call(project, "avcap", "run", "--set", change, fails=True, preexec_fn=allow_only_small_files)
    assert "There is no room to write results/small/" in printed
    assert (models / "colour+mfcc/model.safetensors").read_bytes() == good
