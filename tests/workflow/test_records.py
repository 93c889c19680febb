"""Results are made again exactly when the content that they came from changes."""

import os
import random
import shutil
import signal
import time

import numpy as np
import pytest
import yaml
from builders import tone
from projects import SMALL, dry_run, kill, logged, planned, read_rows, run, running, write_rows
from scipy.io import wavfile
from setting_changes import LATE, MEDIA, SCORES, TRAINING

import avcap
from avcap.formats.store import Store
from avcap.plan.experiment import Plan

pytestmark = pytest.mark.slow
RESULTS = "results/videos"
MODEL = f"{RESULTS}/trial/models/mfcc"


def record(path, hertz):
    """All have one size and one time."""
    wavfile.write(path, 16_000, (30_000 * tone(4, hertz)).astype(np.int16))
    os.utime(path, (1e9, 1e9))


def write_data(folder, lowest=200):
    folder.mkdir(parents=True)
    for number in range(8):
        record(folder / f"{number}.wav", lowest + 50 * number)
    splits = ["train"] * 5 + ["val"] + ["test"] * 2
    write_rows(
        folder / "clips.csv", [("id", "path", "split"), *((n, f"{n}.wav", split) for n, split in enumerate(splits))]
    )
    write_rows(
        folder / "captions.csv", [("id", "caption"), *((n, f"a {'high' if n % 2 else 'low'} hum") for n in range(8))]
    )


def configure(folder, data="videos", **more):
    dataset = {"clips": f"{data}/clips.csv", "captions": f"{data}/captions.csv"}
    config = SMALL | {"experiment": "trial", "dataset": dataset, "systems": ["mfcc"]} | more
    (folder / "config/config.yaml").write_text(yaml.safe_dump(config))


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    avcap.init(folder := tmp_path_factory.mktemp("records"))
    write_data(folder / "videos")
    configure(folder)
    run(folder)
    return folder


@pytest.fixture
def project(done, tmp_path):
    """A copy with new times, and without Snakemake's own records."""
    ignored = shutil.ignore_patterns(".snakemake")
    return shutil.copytree(done, tmp_path / "copy", copy_function=shutil.copyfile, ignore=ignored)


def swap(first, second):
    first.rename(spare := first.with_name("spare"))
    second.rename(first)
    spare.rename(second)


def test_a_bare_copy_is_up_to_date_and_still_sees_a_change(project):
    assert not planned(project)
    assert set(planned(project, "model.cells=3")) == TRAINING - LATE
    assert "its settings or sources have changed" in dry_run(project, "model.cells=3")


@pytest.mark.parametrize("edit", ["swap", "one sample"])
def test_a_change_that_keeps_sizes_and_times_is_seen(project, edit):
    for file in project.glob("videos/*.wav"):
        os.utime(file, (1e9, 1e9))
    assert not planned(project)
    if edit == "swap":
        swap(project / "videos/0.wav", project / "videos/1.wav")
    else:
        with (project / "videos/0.wav").open("r+b") as file:
            file.seek(20_001)
            file.write(b"x")
        os.utime(project / "videos/0.wav", (1e9, 1e9))
    assert set(planned(project)) == MEDIA - LATE


def test_a_result_that_was_edited_is_made_again(project):
    (project / RESULTS / "trial/scores.csv").write_text("system,cider\nmfcc,9\n")
    assert set(planned(project)) == SCORES


def test_an_outside_file_that_is_replaced_by_an_older_one_is_scored_again(project):
    for caption, when in (("a hum", 1.5e9), ("a low hum", 1e9)):
        write_rows(project / "theirs.csv", [("id", "caption"), (6, caption), (7, caption)])
        os.utime(project / "theirs.csv", (when, when))
        run(project, "systems=[{name: theirs, nbest: theirs.csv}]", target=["score"])
    assert float(read_rows(project / RESULTS / "trial/scores.csv")[0]["rouge_l"]) == pytest.approx(5 / 6)


def test_two_data_sets_in_folders_of_one_name_keep_apart_and_a_moved_one_keeps_its_results(project, monkeypatch):
    def name(data):
        configure(project, data)
        return Plan(yaml.safe_load((project / "config/config.yaml").read_text()), "", project / "results").data.name

    monkeypatch.chdir(project)
    write_data(project / "other/videos", lowest=900)
    assert [name("other/videos"), name("videos"), name("other/videos")] == ["videos-2", "videos", "videos-2"]
    (project / "moved").mkdir()
    (project / "videos").rename(project / "moved/videos")
    assert name("moved/videos") == "videos"
    assert not planned(project)


def test_an_unplugged_drive_costs_nothing(project):
    before = made(project)
    (project / "away").mkdir()
    for file in project.glob("videos/*.wav"):
        file.rename(project / "away" / file.name)
    assert "8 files are absent" in run(project, target=["--keep-going"])
    assert "could be read earlier" in run(project, "systems=boaw", target=["features"], fails=True)
    assert made(project) == before
    for file in project.glob("away/*"):
        file.rename(project / "videos" / file.name)
    run(project, "systems=[mfcc]", target=["train"])
    assert logged(project / RESULTS, r"Computed (\d+)", "logs/audio/16000*.log") == [0]
    assert made(project) == before


def test_a_failed_retraining_leaves_the_model_and_going_back_runs_nothing(project):
    before = made(project)
    printed = run(project, "training.learning_rate=1e30", "training.max_epochs=50", fails=True)
    assert "The loss of mfcc became" in printed and f"still in {MODEL}" in printed
    assert made(project) == before
    assert not planned(project)


def test_a_forced_job_reuses_nothing(project):
    before = made(project)
    run(project, target=["train", "--forcerun", "features_shard"])
    assert logged(project / RESULTS, r"Computed (\d+)", "logs/features/*.log") == [8]
    assert made(project) == before  # the features came out the same


def test_a_rule_of_the_user_s_follows_file_times_as_ever(project):
    with (project / "Snakefile").open("a") as file:
        file.write(f'\nrule mine:\n    input: "{RESULTS}/trial/table.md"\n    output: "mine.md"\n')
        file.write('    shell: "cp {input} {output}"\n')
    run(project, target=["mine"])
    assert not planned(project, arguments=["mine"])
    (project / "mine.md").write_text("")
    os.utime(project / "mine.md", (1e9, 1e9))
    (project / RESULTS / "trial/table.md").touch()
    shutil.rmtree(project / ".snakemake")
    assert planned(project, arguments=["mine"]) == {"mine": 1}


ENCODER = """
import os, time
from avcap.encoders.base import AudioEncoder, AudioNetwork

class Loudness(AudioEncoder):
    def load(self, runtime):
        from loudness_parts import FACTOR

        if os.path.exists("stall"):
            open("stalled", "w").close()
            time.sleep(600)
        return AudioNetwork(1, lambda samples: FACTOR * abs(samples[:])[:4, None])
"""


def test_the_user_s_encoder_is_known_by_its_code_and_ctrl_c_stops_it_quietly(project, capfd, monkeypatch):
    monkeypatch.syspath_prepend(project)
    (project / "loudness.py").write_text(ENCODER)
    (project / "loudness_parts.py").write_text("FACTOR = 1.0\n")
    configure(project, systems=["loud"], encoders={"loud": {"model": "loudness:Loudness"}})
    (project / "stall").touch()
    with running(project, until=(project / "stalled").exists) as process:
        started = time.monotonic()
        kill(process, signal.SIGINT)
    assert time.monotonic() - started < 10
    assert "Traceback" not in "".join(capfd.readouterr())
    (project / "stall").unlink()

    run(project, target=["features"])
    (project / "loudness_parts.py").write_text("FACTOR = 1.0  # only a comment\n")
    assert not planned(project, arguments=["features"])
    (project / "loudness_parts.py").write_text("FACTOR = 0.0\n")
    run(project, target=["features"])
    with Store(*project.glob(f"{RESULTS}/features/Loudness-*/*.h5")) as store:
        assert not store["0"][()].any()


def made(project):
    """A file that is made again is a new one, even if its bytes are the same."""
    return {file.name: (file.stat().st_ino, file.read_bytes()) for file in (project / MODEL).glob("[mh]*")}


def results(project):
    files = [f"{MODEL}/model.safetensors", *(f"{RESULTS}/trial/{x}" for x in ("nbest/mfcc/test.jsonl", "table.md"))]
    with Store(*project.glob(f"{RESULTS}/features/*/*.h5")) as store:
        features = {clip_id: store[clip_id][()].tobytes() for clip_id in store}
    return features, [(project / file).read_bytes() for file in files]


@pytest.mark.parametrize("seed", range(int(os.environ.get("AVCAP_TEST_HISTORIES", "1"))))
def test_after_any_history_a_run_gives_what_a_run_from_nothing_gives(project, tmp_path, seed):
    """Each history has every kind of step once, in an order of its own, with a run or none after each."""
    chance, data, more = random.Random(seed), "videos", {}
    changes, others = ["clip", "swap", "caption", "setting"], ["copy", "move data", "forget", "touch", "kill"]
    is_current, changed_clips = True, set()
    for number, step in enumerate(chance.sample(changes + others, len(changes + others))):
        first, second = (project / data / f"{n}.wav" for n in chance.sample(range(8), 2))
        if step == "clip":
            record(first, chance.randrange(700, 3000))
        elif step == "swap":
            swap(first, second)
        elif step == "caption":
            with (project / data / "captions.csv").open("a") as captions:
                captions.write(f"{first.stem},a hum a hum\n")
        elif step == "setting":
            more = {"model": SMALL["model"] | {"cells": chance.randrange(3, 12)}}
        elif step == "copy":
            project = shutil.copytree(project, tmp_path / f"copy{number}", copy_function=shutil.copyfile)
        elif step == "move data":
            (project / "moved").mkdir()
            (project / data).rename(project / (data := "moved/videos"))
        elif step == "forget":
            shutil.rmtree(project / ".snakemake", ignore_errors=True)
        elif step == "touch":
            for file in project.rglob("*"):
                os.utime(file, (when := chance.uniform(1e9, 1.5e9), when))
        else:
            log = project / RESULTS / "trial/logs/models/mfcc.log"
            long = ["training.max_epochs=99999", "training.patience=99999"]
            log.unlink()
            with running(project, *long, until=log.exists) as process:
                kill(process, signal.SIGKILL)
            changed_clips.clear()
        configure(project, data, **more)
        changed_clips |= {"clip": {first.stem}, "swap": {first.stem, second.stem}}.get(step, set())
        is_current = is_current and step not in changes
        if is_current:
            assert not planned(project), step
        elif chance.random() < 0.25:
            run(project)
            if changed_clips:
                assert logged(project / RESULTS, r"Computed (\d+)", "logs/features/*.log") == [len(changed_clips)]
            is_current, changed_clips = True, set()
    run(project)

    fresh = shutil.copytree(project, tmp_path / "fresh", ignore=shutil.ignore_patterns("results", ".snakemake"))
    run(fresh)
    assert results(project) == results(fresh)
