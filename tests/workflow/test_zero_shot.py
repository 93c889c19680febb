"""The pretrained captioner as a system. A tiny SmolVLM with seeded weights stands in for it."""

import os
import shutil
import signal
import subprocess
from zipfile import ZipFile

import pytest
import tiny_captioners
from builders import counting_video, tone
from chat_server import ChatServer, error, says
from lxml import html
from projects import BIN, ODD_IDS, environment, kill, planned, read_rows, run, running, small_project, write_rows
from scipy.io import wavfile

import avcap
from avcap.formats.outputs import read_output
from avcap.plan.experiment import Plan

RESULTS = "results/small/trial"
TINY = "{name: tiny, captioner: smolvlm2, weights: tiny}"
SYSTEMS = f"systems=[colour, {TINY}, {{late: [colour, tiny]}}]"
LATER = {"tune_late", "mbr_system", "scores", "table", "page"}


@pytest.fixture(scope="module")
def captioned(finished, tmp_path_factory):
    folder = shutil.copytree(finished, tmp_path_factory.mktemp("zero-shot") / "copy")
    tiny_captioners.smolvlm(folder / "tiny")
    run(folder, SYSTEMS)
    return folder


@pytest.fixture
def project(captioned, tmp_path):
    return shutil.copytree(captioned, tmp_path / "copy")


def said(project, results=RESULTS):
    return read_output(project / results / "captions/tiny/greedy.test.jsonl")


def log(project, results=RESULTS):
    return (project / results / "logs/generate/tiny.log").read_text()


def test_its_captions_are_those_of_avcap_caption(captioned):
    files = {row["id"]: captioned / "data" / row["path"] for row in read_rows(captioned / "data/clips.csv")}
    loose = avcap.caption([files[i] for i in ODD_IDS], captioned / "tiny", sounds="none", threads=1).captions
    by_file = {row.path: row.caption for row in loose}
    assert said(captioned) == {i: by_file[files[i]] for i in ODD_IDS}
    assert len(set(by_file.values())) > 1
    assert "Computed 11 clips and reused 0" in log(captioned)


def test_it_is_in_the_table_and_on_the_page(captioned):
    table = (captioned / RESULTS / "table.md").read_text()
    assert [line.split("|")[1].strip() for line in table.splitlines()[-3:]] == ["unimodal", "zero-shot", "late"]
    assert "`tiny` is `tiny`, with no training here." in table
    page = html.parse(captioned / RESULTS / "report.html").getroot()
    shown = [card.find_class("caption")[1].text for card in page.xpath("//*[@id='gallery']//article")]
    assert shown == [said(captioned)[i] for i in sorted(ODD_IDS)]
    assert page.xpath("//*[@id='learning']//figcaption/b/text()") == ["colour"]
    assert "tiny" in page.xpath("//*[@id='time']//tr[th='generate']")[0].text_content()
    assert "No finished log" not in page.text_content()


def test_it_reruns_for_its_weights_and_precision_alone(project):
    assert not planned(project, SYSTEMS, "device=cpu")
    assert "zero_shot_system" not in planned(project, SYSTEMS, "search.beam=3", "training.seed=1", "mbr.scale=0.7")
    assert "zero_shot_system" in planned(project, SYSTEMS, "precision=float32")
    os.utime(project / "tiny/model.safetensors")
    assert not planned(project, SYSTEMS)
    with (project / "tiny/generation_config.json").open("a") as file:
        file.write("\n")
    assert set(planned(project, SYSTEMS)) == {"weights", "build_pretrained", "zero_shot_system"} | LATER


def test_alone_in_another_experiment_it_captions_only_the_clips_that_changed(project):
    rows = {row["id"]: row | {"start": "", "end": ""} for row in read_rows(project / "data/clips.csv")}
    before = said(project)
    wavfile.write(project / "data/sound.wav", 16_000, tone(1))
    counting_video(project / "data/long.mp4", 96)
    rows["007"] |= {"path": "long.mp4", "start": 0, "end": 1}
    rows["NA"] |= {"path": "long.mp4", "start": 3, "end": 4}
    rows["café"] |= {"path": "sound.wav"}
    write_rows(project / "data/clips.csv", [rows["NA"].keys(), *(row.values() for row in rows.values())])
    assert "zero-shot" in run(project, f"systems=[{TINY}]", "experiment=alone")
    after = said(project, "results/small/alone")
    assert "Computed 2 clips and reused 8" in log(project, "results/small/alone")
    assert {i for i in ODD_IDS if after[i] != before[i]} == {"007", "NA", "café"}
    assert after["007"] != after["NA"]
    assert after["café"] == ""
    assert not html.parse(project / "results/small/alone/report.html").xpath("//*[@id='learning']")


def test_it_reads_clips_from_an_archive(project):
    rows = {row["id"]: row for row in read_rows(project / "data/clips.csv")}
    chosen = {"train": "clip0", "val": "007", "test": "NA"}
    with ZipFile(project / "clips.zip", "w") as archive:
        for clip_id in chosen.values():
            archive.write(project / "data" / rows[clip_id]["path"], f"{clip_id}.mp4")
    write_rows(project / "zipped.csv", [("split", "id"), *chosen.items()])
    zipped = ["dataset.name=zipped", "dataset.clips=zipped.csv", "dataset.media=clips.zip"]
    run(project, f"systems=[{TINY}]", *zipped, target=["generate"])
    assert said(project, "results/zipped/trial") == {"NA": said(project)["NA"]}


def test_a_kill_loses_no_finished_batch(project, tmp_path):
    whole = said(project)
    shutil.rmtree(project / "results/small/zero-shot")
    shutil.rmtree(project / RESULTS / "nbest/tiny")
    (tmp_path / "sitecustomize.py").write_text(
        "import sys, time\nif '.generate.py' in ' '.join(sys.orig_argv):\n"
        "    from avcap.formats.journal import Journal\n    update = Journal.update\n"
        "    Journal.update = lambda *given: (update(*given), open('stalled', 'w'), time.sleep(600))\n"
    )
    with running(project, SYSTEMS, "device=cpu", until=(project / "stalled").exists, modules=[tmp_path]) as process:
        kill(process, signal.SIGKILL)
    run(project, SYSTEMS, "device=cpu", target=["generate"])
    assert "Computed 3 clips and reused 8" in log(project)
    assert said(project) == whole


def test_forcing_it_reuses_no_caption(project):
    run(project, SYSTEMS, target=["generate", "--forcerun", "zero_shot_system"])
    assert "Computed 11 clips and reused 0" in log(project)


@pytest.mark.slow
def test_a_served_model_is_a_system_whose_failed_clips_alone_are_asked_again(tmp_path, monkeypatch):
    project = small_project(tmp_path / "project")
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-made-up-for-this-test")
    monkeypatch.setenv("AVCAP_SERVER_REQUESTS", "1")
    with ChatServer(error(400, f"Not now, {key}.")) as server:
        systems = f"systems=[{{captioner: 'org/tiny', server: '{server.url}', frames: 4}}]"
        assert "Not now, [key]" in run(project, systems, target=["generate"], fails=True)
        assert len(server.requests) == 11
        server.replies.append(says(None, refusal="No."))
        assert "zero-shot" in run(project, systems)
    assert len(server.requests) == 12
    assert "is scored with an empty caption: the model refused: No" in log(project)
    assert all(caption.startswith("Picture") for caption in said(project).values())
    assert not [file for file in project.rglob("*") if file.is_file() and key.encode() in file.read_bytes()]


def test_fetch_checks_the_weights(project):
    (project / "tiny/tokenizer.json").unlink()
    printed = run(project, f"systems=[{TINY}]", "dataset.name=other", target=["fetch"], fails=True)
    assert "The model folder tiny lacks tokenizer.json" in printed


def test_planning_it_needs_no_torch(tmp_path):
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    command = [BIN / "avcap", "run", "--dry-run", "--set", "systems=smolvlm2"]
    subprocess.run(command, cwd=tmp_path, env=environment(tmp_path), check=True, capture_output=True)


def test_the_bare_name_is_the_default_captioner_unless_an_encoder_has_it():
    (network,) = Plan({"systems": "smolvlm2"}, "unused").networks.values()
    assert network.weights == "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
    assert Plan({"systems": "smolvlm2", "encoders": {"smolvlm2": {"model": "mfcc"}}}, "unused").encoders
    with pytest.raises(avcap.UserError, match="smolvlm2 is a whole system"):
        Plan({"systems": "smolvlm2+mfcc"}, "unused")
