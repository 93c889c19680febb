"""Splits, spans and groups are what the user made them."""

import json
from pathlib import Path

import numpy as np
import pytest
from dataset_files import load, write
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import wavfile

from avcap.core.clips import Source
from avcap.core.errors import UserError
from avcap.datasets.splits import seeded_split, seeded_validation


def splits(**settings):
    return {clip.id: clip.split for clip in load(**settings).clips}


def captioned(ids, name="captions.csv"):
    return write(name, "id,caption", *(f"{i},a dog" for i in ids))


def in_folders(*folders):
    """Clips a0 to a7 in the first folder, b0 to b7 in the second, and so on."""
    paths = {f"{letter}{n}": folder for letter, folder in zip("abcdef", folders, strict=False) for n in range(8)}
    for clip_id, folder in paths.items():
        write(f"videos/{folder}/{clip_id}.mp4", clip_id)
    return {"clips": "videos", "captions": captioned(paths)}


def by_letter(found):
    letters = sorted({clip_id[0] for clip_id in found})
    return ["+".join(sorted({split for i, split in found.items() if i[0] == letter})) for letter in letters]


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        ("Train Test", "train+val test"),
        ("set/train set/val set/test", "train val test"),
        ("dog/train dog/test train/test train/train dog/val", "train test test train val"),
        ("train/dog train/train test/train val/dog", "train train test val"),
        ("train_videos ValVideos testset", "train val test"),
        ("train eval test", "train val test"),
        ("train eval", "train+val test"),
        ("development validation evaluation", "train val test"),
        ("grid_train2017 more/grid_test2017", "train+val test"),
    ],
)
def test_folders_give_the_split(folders, expected):
    assert by_letter(splits(**in_folders(*folders.split()))) == expected.split()


@pytest.mark.parametrize(
    "folders", ["train car dog", "train_station driving_test dog", "test/cat test/dog", "train", "valid invalid"]
)
def test_folders_that_are_classes_leave_the_seeded_split(folders):
    found = splits(**in_folders(*folders.split()))
    assert found == seeded_split(found, 0.1, 0.1, 0)


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        ("train val test .", "none for 'd0'"),
        ("all test", "none for 'a0'"),
        ("x_train x_test spare", "none for 'c0'"),
        ("train val test eval", "one split too many"),
        ("train val", "test split is empty"),
    ],
)
def test_an_unclear_split_is_asked_about(folders, message):
    settings = in_folders(*folders.split())
    with pytest.raises(UserError, match=message):
        load(**settings)
    found = splits(**settings, splits="seeded")
    assert found == seeded_split(found, 0.1, 0.1, 0)


def test_a_stray_video_that_is_not_used_changes_nothing():
    settings = in_folders("train", "val", "test")
    expected = splits(**settings)
    write("videos/stray.mp4")
    assert splits(**settings) == expected
    captioned([*expected, "stray"])
    assert splits(**settings, leave_out=["stray"]) == expected


PARTS = {f"{letter}{n}": part for letter, part in zip("abc", ("Training", "eval", "test"), strict=True) for n in "012"}


@pytest.mark.parametrize(
    "layout",
    [
        lambda: {"clips": write("c.csv", "id,path,usage", *(f"{i},{i}.mp4,{x}" for i, x in PARTS.items()))},
        lambda: {"clips": write("c.csv", "id,path", *(f"{i},/test/{x}\\{i}.mp4" for i, x in PARTS.items()))},
        lambda: {"captions": write("c.csv", "id;Fold;caption", *(f"{i};{x};a dog" for i, x in PARTS.items()))},
        lambda: {"captions": write("c", *(json.dumps({"id": i, "caption": "a", "use": x}) for i, x in PARTS.items()))},
        lambda: {"captions": [captioned([i for i in PARTS if PARTS[i] == x], f"my_{x}.csv") for x in PARTS.values()]},
    ],
    ids=["clips column", "paths", "captions column", "json key", "captions files"],
)
def test_tables_give_the_split_under_any_name(layout):
    plain = {"clips": write("plain.csv", "id,path", *(f"{i},{i}.mp4" for i in PARTS)), "captions": captioned(PARTS)}
    assert by_letter(splits(**plain | layout())) == ["train", "val", "test"]


def test_ids_give_the_split_if_all_of_them_name_one():
    expected = {f"{split}_{n}": split for split in ("train", "val", "test") for n in range(5)}
    assert splits(captions=captioned(expected), videos=False) == expected
    found = splits(captions=captioned([*expected, "other"]), videos=False)
    assert found == seeded_split(found, 0.1, 0.1, 0)


def test_missing_validation_clips_are_whole_training_videos():
    rows = [f"{n},{n}.mp4,{n // 3},{'train' if n < 60 else 'test'}" for n in range(66)]
    settings = {"clips": write("c.csv", "id,path,group,split", *rows), "captions": captioned(range(66))}
    found = splits(**settings)
    assert [i for i in found if found[i] == "test"] == list(map(str, range(60, 66)))
    assert len({(int(i) // 3, split) for i, split in found.items()}) == 22 and "val" in found.values()
    ids = list(found)
    assert splits(**settings, splits={"train": ids[:60], "test": ids[60:]}) == found


@given(st.sets(st.text(max_size=4), min_size=2, max_size=20), st.floats(0.01, 0.99), st.integers(0, 9))
def test_validation_takes_some_of_training_but_never_all(groups, share, seed):
    assert set() < seeded_validation(groups, share, seed) < groups


def test_video_id_is_the_group():
    def split_with(video_id):
        table = write("c.csv", "id,video_id,path", *(f"{n},{video_id(n)},{n}.mp4" for n in range(60)))
        return splits(clips=table, captions=captioned(range(60)))

    assert len({(int(i) % 6, split) for i, split in split_with(lambda n: f"v{n % 6}").items()}) == 6
    by_path = seeded_split([f"{n}.mp4" for n in range(60)], 0.1, 0.1, 0)
    assert split_with(lambda n: f"v{n}") == {str(n): by_path[f"{n}.mp4"] for n in range(60)}


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        ("a video b", {"a", "video", "b"}),
        ("Clip a", {"Clip", "a"}),
        ("a name b", {"a", "b"}),
        ("Broken id a video", {"a", "video"}),
        ("clip Clip", {"Clip"}),
        ("id,why a,dark video,mute", {"a", "video"}),
    ],
)
def test_an_id_that_looks_like_a_header_is_an_id(listed, expected):
    ids = ["a", "b", "video", "Clip", "x", "y", "z"]
    lists = {"train": ids[:5], "val": ["y"], "test": ["z"]}
    dataset = load(captions=captioned(ids), videos=False, splits=lists, leave_out=write("out", *listed.split()))
    assert dataset.left_out == dict.fromkeys(expected, "on the leave_out list")


def test_a_clips_list_without_a_header_is_not_cut_short():
    ids = ["a", "b", "video", "x", "y", "z"]
    with pytest.raises(UserError, match="no header"):
        load(clips=write("clips.txt", *ids), captions=captioned(ids), videos=False)


def sounds(seconds):
    Path("sounds").mkdir(exist_ok=True)
    for number, name in enumerate("abc"):
        wavfile.write(f"sounds/{name}.wav", 8000, np.full(8000 * seconds, number, np.int16))


@pytest.mark.parametrize("given_as", ["clips", "media", "table"])
def test_each_span_of_a_video_is_a_clip(given_as):
    sounds(4)
    table = write("c.csv", "id,path", *(f"{i},sounds/{i}.wav" for i in "abc"))
    where = {"clips": table} if given_as == "table" else {given_as: "sounds"}
    rows = ["a,0,1.5,one", "a,2,4,two", "a,2,4,three", "b,1,2,four", "c,0,1,five", "c,1,2,six"]
    settings = where | {"captions": write("captions.csv", "id,start,end,caption", *rows)}
    dataset = load(**settings, splits={"train": ["a"], "val": ["b"], "test": ["c.wav"]}, leave_out=["c_0_1"])
    assert [(clip.id, clip.audio, clip.split, dataset.captions[clip.id]) for clip in dataset.clips] == [
        ("a_0_1.5", Source("sounds/a.wav", "file", 0, 1.5), "train", ["one"]),
        ("a_2_4", Source("sounds/a.wav", "file", 2, 4), "train", ["two", "three"]),
        ("b", Source("sounds/b.wav", "file", 1, 2), "val", ["four"]),
        ("c_1_2", Source("sounds/c.wav", "file", 1, 2), "test", ["six"]),
    ]
    assert sorted(by_letter(splits(**settings))) == ["test", "train", "val"]


@pytest.mark.parametrize(("seconds", "span"), [(2, (None, None)), (9, (5, 7))])
def test_a_file_that_is_cut_already_is_not_cut_again(seconds, span):
    sounds(seconds)
    records = (json.dumps({"id": i, "start": 5, "end": 7, "caption": "a dog"}) for i in "abc")
    clips = load(clips="sounds", captions=write("captions.jsonl", *records)).clips
    assert [(clip.video.start, clip.video.end) for clip in clips] == [span] * 3


def test_two_spans_for_one_clip_are_asked_about():
    clips = write("c.csv", "id,path,start,end", *(f"{i},{i}.mp4,,9" for i in "abc"))
    with pytest.raises(UserError, match="'b' has one span in the clips table, and another in the captions"):
        load(clips=clips, captions=write("captions.csv", "id,start,end,caption", "a,0,9,x", "b,2,4,x", "c,,,x"))


@pytest.mark.parametrize("size", [20_000, 200_000], ids=["hashed whole", "sampled"])
def test_identical_files_in_two_splits_are_named(size):
    content = "x" * (size // 10) + "{}" + "x" * size  # the difference lies between the samples
    settings = in_folders("train", "val", "test")
    write("videos/train/a1.mp4", content.format(1))
    write("videos/train/a2.mp4", content.format(1))
    write("videos/test/c3.mp4", content.format(2))
    assert len(splits(**settings)) == len(splits(**settings)) == 24
    Path("videos/test/c3.mp4").unlink()
    write("videos/test/c3.mp4", content.format(1))
    with pytest.raises(UserError, match=r"test/c3.mp4 \(test\) and videos/train/a2.mp4 \(train\).*: 'a1', 'a2'\.$"):
        load(**settings)
    assert len(splits(**settings, leave_out=["a1", "a2"])) == 22


def test_one_file_may_give_other_spans_to_other_splits():
    rows = ["id,path,start,end,split", "a,v.mp4,0,1,train", "b,v.mp4,1,2,val", "c,v.mp4,2,3,test"]
    write("v.mp4", "a film")
    assert len(splits(clips=write("c.csv", *rows), captions=captioned("abcd"))) == 3
    with pytest.raises(UserError, match="Identical clips"):
        load(clips=write("c.csv", *rows, "d,v.mp4,,1,test"), captions="captions.csv")
