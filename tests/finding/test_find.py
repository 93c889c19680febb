import json
import os
import shutil
import subprocess
import sys
import time
from importlib.metadata import version

import numpy as np
import pytest
import torch
from PIL import Image
from sentencepiece import SentencePieceProcessor
from typer.testing import CliRunner

import avcap
from avcap.cli import app
from avcap.core import fingerprints
from avcap.finding import index, indexing
from avcap.finding.query import QueryEncoder
from avcap.hearing.speech import Transcriber
from avcap.hearing.transcript import Segment, Word

RED, GREEN, BLUE = (250, 0, 0), (0, 250, 0), (0, 0, 250)
QUERY = "a red ball"


@pytest.fixture
def find(tiny):
    return lambda *paths, query=QUERY, **options: avcap.find(query, paths, weights=tiny[0], **options)


@pytest.fixture
def embedded(monkeypatch):
    """The span of each part that is sent to the encoder."""
    spans, original = [], indexing.visual_features

    def noting(parts, encoder, locate, *rest, **options):
        spans.extend((locate(part).start, locate(part).end) for part in parts)
        return original(parts, encoder, locate, *rest, **options)

    monkeypatch.setattr(indexing, "visual_features", noting)
    return spans


@torch.no_grad()
def text_vector(tiny, query):
    ids = SentencePieceProcessor(str(tiny[0] / "tokenizer.model")).encode(query)[:15]
    pooled = tiny[1].text_model(torch.tensor([[*ids, 1] + [0] * (15 - len(ids))])).pooler_output[0]
    return (pooled / pooled.norm()).numpy()


@torch.no_grad()
def similarity(tiny, colour):
    pixels = (torch.tensor(colour) / 127.5 - 1)[None, :, None, None].expand(1, 3, 32, 32)
    pooled = tiny[1].vision_model(pixels).pooler_output[0]
    return (pooled / pooled.norm()).numpy() @ text_vector(tiny, QUERY)


@pytest.mark.parametrize("query", [QUERY, "a ball that rolls for longer than the model can read"])
def test_the_query_is_encoded_as_transformers_encodes_it(tiny, query):
    assert QueryEncoder(str(tiny[0]))(f" {query.upper()}\n") == pytest.approx(text_vector(tiny, query), abs=1e-5)


def test_clips_stills_and_scenes_get_the_models_scores(tiny, film, find, monkeypatch):
    monkeypatch.setattr(indexing, "PART_SECONDS", 10)
    folder = film("long.mp4", (GREEN, 12), (RED, 8), (BLUE, 14)).parent
    film("clip.mp4", (RED, 1))
    Image.new("RGB", (40, 30), BLUE).save(folder / "still.png")
    found = find(folder)
    expected = {("long", 0, 12): GREEN, ("long", 12, 20): RED, ("long", 20, 34): BLUE}
    expected |= {("clip", 0, 1): RED, ("still", 0, 0.042): BLUE}
    scores = {(moment.id, moment.start, moment.end): moment.score for moment in found.moments}
    assert scores == pytest.approx({key: similarity(tiny, colour) for key, colour in expected.items()}, abs=0.01)
    assert (found.problems, find(folder, top=2).moments) == ({}, found.moments[:2])


def test_the_index_follows_content_and_not_names(film, find, embedded):
    first = film("a.mp4", (RED, 4))
    shutil.copy(first, first.with_name("copy.mp4"))
    before = find(first.parent).moments
    assert (len(before), len(embedded)) == (2, 1)
    assert find(first.rename(first.with_name("renamed.mp4"))).moments[0].score == before[0].score
    assert len(embedded) == 1
    assert find(film("copy.mp4", (BLUE, 4))).moments[0].score != before[0].score


def test_a_second_search_opens_no_video_and_imports_no_torch(tiny, film, find, monkeypatch):
    monkeypatch.setattr(fingerprints, "SETTLED_NS", -(10**9))
    folder = film("a.mp4", (RED, 4)).parent
    (folder / "broken.mp4").write_bytes(b"no video" * 50)
    expected = find(folder).moments
    code = """import sys, avcap
sys.addaudithook(lambda event, args: event == "open" and str(args[0]).endswith(".mp4") and print("opened"))
print(avcap.find(sys.argv[1], sys.argv[2], weights=sys.argv[3]).moments, "torch" in sys.modules)"""
    printed = subprocess.check_output([sys.executable, "-c", code, QUERY, folder, tiny[0]], text=True)
    assert printed == f"{expected} False\n"


def test_an_interrupted_film_resumes_and_a_damaged_index_is_made_again(film, find, embedded, monkeypatch, tmp_path):
    monkeypatch.setattr(indexing, "PART_SECONDS", 12)
    path, save = film("long.mp4", (GREEN, 12), (RED, 8), (BLUE, 14)), index.SearchIndex.save_visual

    def save_then_stop(self, key, entry):
        save(self, key, entry)
        if entry.done:
            raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(index.SearchIndex, "save_visual", save_then_stop)
        find(path)
    embedded.clear()
    resumed = find(path).moments
    assert embedded == [(12, 24), (24, 34)]
    for file in tmp_path.glob("cache/find/*/*"):
        file.write_bytes(file.read_bytes()[:20])
    assert (find(path).moments, len(embedded)) == (resumed, 5)


@pytest.mark.slow
def test_parallel_runs_agree(tiny, film):
    for number in range(20):
        folder = film(f"{number}.mp4", ((12 * number, 0, 250), 2)).parent
    line = [sys.executable, "-c", "from avcap.cli import main; main()", "find", QUERY, folder, "--weights", tiny[0]]
    runs = [subprocess.Popen(line, stdout=subprocess.PIPE) for _ in range(2)]
    assert {run.communicate()[0] for run in runs} == {subprocess.check_output(line)}
    assert [run.returncode for run in runs] == [0, 0]


def test_a_broken_file_is_reported_each_time_and_tried_again_after_a_day(film, find, tmp_path):
    folder = film("a.mp4", (RED, 2)).parent
    (folder / "broken.mp4").write_bytes(b"no video" * 50)
    found = find(folder, folder / "gone.mp4")
    assert [moment.id for moment in found.moments] == ["a"]
    assert "cannot be decoded" in found.problems[folder / "broken.mp4"]
    assert found.problems[folder / "gone.mp4"] == "there is no such file"
    entries, long_ago = list(tmp_path.glob("cache/find/*/*")), time.time() - 2 * index.RETRY_SECONDS
    for entry in entries:
        os.utime(entry, (long_ago, long_ago))
    assert list(find(folder).problems) == [folder / "broken.mp4"]
    assert sorted(entry.stat().st_mtime > long_ago + 1 for entry in entries) == [False, False, True, True]


def test_the_command_prints_rows_and_lines_with_what_was_said(tiny, film, monkeypatch):
    said = Segment((Word(1.5, 2, " Sell the"), Word(2, 3.25, " horses tomorrow.")))
    monkeypatch.setattr(Transcriber, "segments", lambda *_: [said])
    path = film("\x1b[2Jcafé.mp4", (RED, 4))
    line = ["find", "sell the horses", str(path), "--weights", str(tiny[0])]
    silent, spoken = (
        json.loads(CliRunner().invoke(app, line + own).stdout) for own in (["--json", "--no-speech"], ["--json"])
    )
    assert spoken == {"id": path.stem, "path": str(path), "start": 1.5, "end": 3.25, "score": spoken["score"]}
    assert (silent["start"], silent["end"]) == (0, 4)
    assert spoken["score"] > silent["score"] + 0.1
    shown = f'0:00:01.5-0:00:03.2  {path.parent}/\\x1b[2Jcafé.mp4  "Sell the horses tomorrow."\n'
    assert CliRunner().invoke(app, line).stdout.endswith(shown)
    assert CliRunner().invoke(app, [*line, "gone.mp4"]).exit_code == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [({"query": " "}, "query is empty"), ({"top": 0}, "top"), ({"language": "Germen"}, "german")],
)
def test_bad_arguments_are_refused_before_any_work(film, find, embedded, options, message):
    with pytest.raises(avcap.UserError, match=message):
        find(film("a.mp4", (RED, 1)), **options)
    assert not embedded


def test_the_version_is_printed():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"avcap {version('avcap')}\n"


def test_real_clips_are_found_by_sight_in_any_script_and_by_speech(real_data):
    from avcap.encoders.hub import model_folder
    from avcap.encoders.text_encoders import siglip_tower
    from avcap.finding.settings import FindSettings
    from avcap.settings.hardware import Hardware

    robot, talk = real_data / "films/tears-of-steel.webm", real_data / "scenes/video176.mp4"
    for query in ("a giant robot", "огромный робот", "巨大的机器人"):
        assert avcap.find(query, [talk, robot], top=1).moments[0].path == robot
    spoken = avcap.find("I have no college degree", [robot, talk]).moments[0]
    assert (spoken.path, spoken.start) == (talk, pytest.approx(6.7, abs=1))

    weights = FindSettings().weights
    tower = siglip_tower(model_folder(weights, "tokenizer.json"), Hardware(precision="float32").start())
    assert QueryEncoder(weights)("Un café, 巨大") @ tower(["Un café, 巨大"])[0].astype(np.float32) > 0.999
