"""Which files are captioned, where the captions go, and resuming."""

import json
import os
import shutil
from pathlib import Path

import pytest
from builders import tone
from projects import read_rows
from typer.testing import CliRunner

import avcap
from avcap import UserError
from avcap.captioning.files import gather
from avcap.cli import app
from avcap.formats.outputs import read_output
from avcap.systems.predictor import Predictor


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def test_ids_and_subtitle_names_never_collide():
    touch("v/a/x.mp4", "v/b/x.mp4", "v/b/X.mov", "v/y.mp4", "v/y.jpg", "v/._y.mp4", "v/.trash/z.mp4", "v/notes.txt")
    assert {file.id: file.subtitles for file in gather([Path("v")])} == {
        "a/x": "a/x",
        "X": "b/X.mov",
        "b/x": "b/x.mp4",
        "y": "y",
    }
    several = gather([Path("v/a"), Path("v/b/x.mp4"), Path("v/y.mp4"), Path("v/y.mp4").absolute()])
    assert {file.id: file.subtitles for file in several} == {"v/a/x.mp4": "a/x.mp4", "v/b/x.mp4": "b/x.mp4", "y": "y"}
    with pytest.raises(UserError, match="no video, sound or image files at 'nowhere'"):
        gather([Path("nowhere")])


def test_bad_files_are_reported_and_the_rest_are_printed(make_model, videos):
    Path("videos/1.mp4").write_text("not a video")
    options = ["--model", str(make_model()), "--trust-code", "--threads", "1"]
    done = CliRunner().invoke(app, ["caption", "videos", "gone.mp4", *options])
    assert done.exit_code == 1
    assert [json.loads(line)["id"] for line in done.stdout.splitlines()] == ["0", "2", "3", "4"]
    assert "1.mp4: the file cannot be decoded" in done.stderr
    assert "there is no file gone.mp4" in done.stderr
    assert CliRunner().invoke(app, ["caption", "videos/0.mp4", *options]).exit_code == 0


def test_a_missing_sense_is_a_problem_only_if_there_is_no_other(make_model, make_video):
    files = [make_video("loud.mp4", sound=tone(1)), make_video("mute.mp4")]
    options = {"trust_code": True, "threads": 1, "sounds": "none"}
    fused = avcap.caption(files, make_model("fused", ["toy_encoders:Colour", "mfcc"]), **options)
    assert (len(fused.captions), fused.problems) == (2, {})
    heard = avcap.caption(files, make_model("ears", ["mfcc"]), **options)
    assert [row.id for row in heard.captions] == ["loud"]
    assert heard.problems == {Path("mute.mp4"): "the file has no audio track"}


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_an_interrupted_run_keeps_its_work_and_resumes(caption, videos, batches, make_video, name):
    expected = {row.id: row.caption for row in caption("videos").captions}
    assert len(set(expected.values())) > 1
    batches.clear()
    Predictor.caption.stop_at = 1
    with pytest.raises(KeyboardInterrupt):
        caption("videos", output=name)
    assert list(read_output(Path(name))) == ["0", "1"]

    with Path(f".{name}.journal").open("a") as journal:
        journal.write('\n{"cut sho')
    Predictor.caption.stop_at = None
    caption("videos", output=name)
    assert read_output(Path(name)) == expected
    assert sum(map(len, batches)) == 5

    batches.clear()
    make_video("videos/0.mp4", [(3, 1)])
    new = caption(make_video("videos/new.mp4", [(9, 1)])).captions[0].caption
    batches.clear()
    caption("videos", output=name)
    assert [[Path(source.location).stem for source in batch] for batch in batches] == [["new"]]  # 0 is a copy of 3
    assert read_output(Path(name)) == expected | {"0": expected["3"], "new": new}


def test_a_long_video_resumes_at_its_next_scene(caption, make_video, batches):
    video = make_video("film.mp4", [(seed, 4) for seed in range(5)])
    Predictor.caption.stop_at = 2
    with pytest.raises(KeyboardInterrupt):
        caption(video, output="film.vtt")
    assert not Path("film.vtt").exists()
    Predictor.caption.stop_at = None
    caption(video, output="film.vtt")
    assert [source.start for batch in batches for source in batch] == [0, 4, 8, 12, 16]
    assert Path("film.vtt").read_text().count(" --> ") == 5


def test_nothing_else_is_overwritten(caption, videos, make_model):
    def refused(message, paths="videos", **options):
        before = Path("out.csv").read_bytes()
        with pytest.raises(UserError, match=message):
            caption(paths, output="out.csv", **options)
        assert Path("out.csv").read_bytes() == before

    Path("out.csv").write_text("my own table")
    refused("did not write it")
    assert not Path(".out.csv.journal").exists()
    caption("videos", output="out.csv", overwrite=True)
    refused("other models or settings", models=make_model("other", seed=1))
    refused("other models or settings", language="de")
    Path("out.csv").write_text("id,caption\nmine,Another table.\n")
    refused("did not write it")


def test_files_may_be_removed_between_runs_and_no_caption_is_dropped(caption, videos):
    videos[0].write_text("not a video")
    caption("videos", output="out.csv")
    videos[0].unlink()
    assert not caption("videos", output="out.csv").problems
    videos[1].unlink()
    caption(videos[3:], output="out.csv")
    assert list(read_output(Path("out.csv"))) == ["1", "2", "3", "4"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": "videos/0.mp4", "overwrite": True}, "media file"),
        ({"output": os.devnull, "overwrite": True}, "not a plain file"),
        ({"output": "videos"}, "is a folder"),
        ({"output": "all.vtt"}, "its own subtitles"),
        ({"output": "all.csv", "format": "srt"}, "named as csv"),
        ({"format": "xml"}, "no format"),
        ({"window": 0}, "window cannot be 0"),
        ({"utility": "cider"}, "--idf"),
        ({"weights": [1, 2]}, "2 weights for 1"),
    ],
)
def test_mistaken_options_are_named(caption, videos, options, message):
    with pytest.raises(UserError, match=message):
        caption("videos", **options)


def test_subtitles_go_beside_their_videos_but_not_over_anyone_s(caption, videos, make_video):
    make_video("videos/deep/0.mp4")
    Path("videos/1.srt").write_text("my translation")
    done = caption("videos", output="videos", format="srt")
    assert list(done.problems) == [Path("videos/1.mp4")]
    assert Path("videos/1.srt").read_text() == "my translation"
    assert Path("videos/deep/0.srt").read_text().startswith("1\n00:00:00,000 --> 00:00:01,000\n")
    assert len(list(Path("videos").rglob("*.srt"))) == 6

    shutil.copy("videos/3.mp4", "2.mp4")
    with pytest.raises(UserError, match="other files"):
        caption("2.mp4", output="videos", format="srt")


def test_formulas_stay_text_in_a_spreadsheet(caption, make_model, make_video):
    caption(make_video("=1+1.mp4"), models=make_model("odd", words=["=cmd|x"]), output="out.csv")
    (row,) = read_rows(Path("out.csv"))
    assert (row["id"], row["path"], row["caption"][:7]) == ("'=1+1", "'=1+1.mp4", "'=cmd|x")


@pytest.mark.parametrize("output", ["captions.csv", "videos/captions.csv"])
def test_a_folder_that_was_renamed_is_not_captioned_again(tmp_path, make_model, make_video, batches, output):
    for seed in range(3):
        make_video(f"videos/{seed}.mp4", [(seed, 1)])
    first = avcap.caption("videos", make_model(), output, trust_code=True).captions
    batches.clear()
    (tmp_path / "videos").rename("holiday")
    second = avcap.caption(
        "holiday", (tmp_path / "model").rename("best"), output.replace("videos", "holiday"), trust_code=True
    )
    assert not batches
    assert [row.caption for row in second.captions] == [row.caption for row in first]
    assert (tmp_path / output.replace("videos", "holiday")).read_text().count("holiday/") == 3
