"""A table that `avcap caption` wrote is a data set as it is."""

import json
from pathlib import Path

import pytest
from dataset_files import load, summary, write, write_sound

from avcap.core.errors import UserError
from avcap.formats.spreadsheet import csv_text

COLUMNS = ["id", "caption", "path", "start", "end", "speech", "sounds"]


def scenes(*videos):
    for video in videos:
        write_sound(f"videos/{video}.wav", 9)
    heard = [("test", ["Train"]), ("", []), ("- Hello", ["Dog"])]
    return [
        dict(zip(COLUMNS, [video, f"- scene {n}", f"videos/{video}.wav", 3.0 * n, 3.0 * n + 3, *heard[n]], strict=True))
        for video in videos
        for n in range(3)
    ]


def saved(rows, name="scenes.csv"):
    if name.endswith(".jsonl"):
        return write(name, *map(json.dumps, rows))
    return write(name, csv_text(COLUMNS, [row | {"sounds": "; ".join(row["sounds"])} for row in rows]))


@pytest.mark.parametrize("name", ["scenes.csv", "scenes.jsonl", "out/deeper/scenes.csv"])
@pytest.mark.parametrize("clips", [None, "videos", "the table"])
def test_each_scene_is_a_clip_and_each_video_is_in_one_split(name, clips):
    table = saved(scenes("=a b", "007", "c", "d"), name)
    found = summary(load(captions=table, clips=table if clips == "the table" else clips))
    assert len(found) == 12 and found["=a b_3_6"][1:] == ("videos/=a b.wav", 3, 6, "- scene 1")
    assert len({row[:2] for row in found.values()}) == 4


def test_the_table_works_from_another_folder(monkeypatch):
    expected = summary(load(captions=saved(scenes("a", "b", "c"), "out/scenes.csv")))
    monkeypatch.chdir("out")
    found = summary(load(captions="scenes.csv"))
    assert all(Path(found[i][1]).samefile(f"../{row[1]}") and found[i][0] == row[0] for i, row in expected.items())


def test_corrections_in_a_spreadsheet():
    scenes("a", "007", "c")
    rows = ["a;;videos/a.wav;0;3", "a;kept;videos/a.wav;3;6,5", "7;whole;videos\\007.wav;;", "c;x;videos/c.wav;0;3"]
    table = write("scenes.csv", "\ufeffid;caption;path;start;end", *rows, "c;added;;3;4")
    assert {clip_id: row[1:] for clip_id, row in summary(load(captions=table)).items()} == {
        "a": ("videos/a.wav", 3, 6.5, "kept"),
        "7": ("videos/007.wav", None, None, "whole"),
        "c_0_3": ("videos/c.wav", 0, 3, "x"),
        "c_3_4": ("videos/c.wav", 3, 4, "added"),
    }


def test_a_scene_that_is_left_alone_keeps_its_span_in_a_folder_of_clips():
    rows = scenes("a", "b", "c", "d")
    rows = [*rows[:3], rows[4], rows[6] | {"end": 9}, rows[9] | {"end": 9}]
    assert summary(load(captions=saved(rows), clips="videos"))["b"][2:4] == (3, 6)


def test_a_path_may_be_a_url():
    rows = [row | {"path": f"http://127.0.0.1/{row['id']}"} for row in scenes("a", "b", "c")]
    assert {clip.video.kind for clip in load(captions=saved(rows)).clips} == {"url"}


def test_one_film_is_divided_only_on_request():
    table = saved(scenes("film"))
    with pytest.raises(UserError, match=r"1 source video.*keep_videos_together"):
        load(captions=table)
    assert sorted(clip.split for clip in load(captions=table, keep_videos_together=False).clips) == [
        "test",
        "train",
        "val",
    ]


def test_mistakes_are_named():
    rows = scenes("a", "b", "c")
    with pytest.raises(UserError, match=r"'a' stands for both videos/a.wav and videos/b.wav"):
        load(captions=saved([*rows, rows[3] | {"id": "a"}]))
    Path("videos").rename("moved")
    with pytest.raises(UserError, match=r"There is no 'videos/a.wav' near scenes.csv"):
        load(captions=saved(rows))
    assert len(load(captions="scenes.csv", media="moved").clips) == 9
