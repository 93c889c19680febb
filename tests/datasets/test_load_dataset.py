import json
import zipfile
from collections import Counter
from pathlib import Path

import pytest
from dataset_files import load, write
from hypothesis import given
from hypothesis import strategies as st
from loopback import FileServer

from avcap.core.clips import Source
from avcap.core.errors import UserError
from avcap.datasets.splits import seeded_split

CLIPS = "id,path,split\n007,a.mp4,train\nNA,b.mp4,val\na/b,c.mp4,test\n"
CAPTIONS = "id,caption\n007,one\nNA,two\na/b,three\n"


def load_tables(clips=CLIPS, captions=CAPTIONS, **settings):
    return load(clips=write("data/clips.csv", clips), captions=write("captions.csv", captions), **settings)


def sizes(dataset):
    counts = Counter(clip.split for clip in dataset.clips)
    return counts["train"], counts["val"], counts["test"], sum(map(len, dataset.captions.values()))


def test_a_clips_table():
    clips = "Clips\n\nID;Path;URL;Start;End;Split;Audio\n007;v\\a.mp4;;1,5;1:23;Training;a.wav\n"
    clips += "NA;;http://127.0.0.1/v;;4;validation\na/b;/c.mp4;;;;test\nspare;d.mp4;;;;test\n"
    dataset = load_tables(clips, CAPTIONS + "stray,four\n", media="http://127.0.0.1/unused.tar")
    first, second, third = dataset.clips
    assert (first.video, first.audio) == (
        Source("data/v/a.mp4", "file", 1.5, 83),
        Source("data/a.wav", "file", 1.5, 83),
    )
    assert (second.split, second.video) == ("val", Source("http://127.0.0.1/v", "url", None, 4))
    assert third.video == third.audio == Source("/c.mp4")
    assert dataset.left_out == {"spare": "no captions", "stray": "captions, but no clip"}


def test_a_folder_is_enough():
    for name in ("x/a.mp4", "y/a.MP4", "cafe\u0301.wav", "007.mp4", "007.jpg", ".hidden.mp4", "notes.txt"):
        write(f"videos/{name}")
    dataset = load(clips="videos", captions=write("c.csv", "id,caption\nx/a,1\ny/a,2\ncafé,3\n007.mp4,4\n"))
    assert {clip.id for clip in dataset.clips} == {"x/a", "y/a", "cafe\u0301", "007"}
    assert dataset.clips[0].video == Source("videos/007.mp4")
    assert min(sizes(dataset)) == 1 and not dataset.left_out


def test_a_seeded_split_keeps_a_source_video_together():
    rows = range(60)
    clips = "id,path,start,end\n" + "".join(f"{n},{n % 6}.mp4,{n},{n + 1}\n" for n in rows)
    dataset = load_tables(clips, "id,caption\n" + "".join(f"{n},x\n" for n in rows))
    assert len({(clip.video.location, clip.split) for clip in dataset.clips}) == 6


@given(st.sets(st.text(max_size=5), min_size=3, max_size=20), st.integers(0, 99))
def test_a_seeded_split_fills_all_three_and_new_clips_move_no_old_one(groups, seed):
    assert set(seeded_split(groups, 0.1, 0.1, seed).values()) == {"train", "val", "test"}
    old = [f"old {n:04}" for n in range(200)]
    assert seeded_split(old, 0.1, 0.1, seed).items() <= seeded_split([*old, *groups], 0.1, 0.1, seed).items()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"clips": CLIPS + "007,d.mp4,train\n"}, "line 5: the id '007' is repeated"),
        ({"clips": CLIPS + "007,d.mp4,test\n"}, "two splits"),
        ({"clips": CLIPS.replace("val", "test")}, "val split is empty"),
        ({"clips": CLIPS.replace("val", "vol")}, "'vol' is not train"),
        ({"clips": CLIPS.replace("val", "")}, "no split: 'NA'"),
        ({"clips": CLIPS.replace("b.mp4", "")}, "No video is given for 'NA'"),
        ({"clips": "id,path,start,end\n007,a.mp4,5,2\n"}, "not after its start"),
        ({"clips": "id,path,start,end\n007,a.mp4,1,5,2,5\n"}, "6 cells under 4"),
        ({"captions": CAPTIONS.replace("007", "7")}, "'007' has no captions, but '7' has"),
        ({"captions": "id,caption\nx,y\n"}, "No clip has captions"),
        ({"splits": {"train": ["007"], "val": ["NA"], "test": ["007"]}}, "two splits"),
        ({"leave_out": ["NA"]}, "val split is empty.*leave_out"),
        ({"leave_out": ["nobody"]}, "none of the clips"),
        ({"leave_out": "none.txt"}, "Cannot read none.txt"),
        ({"clips": CLIPS.replace("b.mp4", "http://[b")}, "not a valid URL"),
        ({"tag_filter": True}, "no clip has tags"),
    ],
)
def test_a_mistake_is_one_line(change, message):
    with pytest.raises(UserError, match=message) as raised:
        load_tables(**change)
    assert "\n" not in str(raised.value)


def test_the_tag_filter_and_a_list_to_leave_out():
    clips = "id,path,split,tags\na,a.wav,train,door-slam wood\nb,b.wav,val,dog\nc,c.wav,test,rain\nd,d.wav,test,cat\n"
    captions = "id,caption\na,A Door slam. Made with a Zoom H4.\nb,a dog\nc,Rain!\nd,a catalogue\ne,rain\n"
    dataset = load_tables(clips + "e,e.wav,test,rain\n", captions, tag_filter=True, leave_out=write("out", "e.wav\n"))
    assert dataset.captions == {"a": ["A Door slam."], "b": ["a dog"], "c": ["Rain!"]}
    assert dataset.left_out == {"d": "no sentence holds one of its tags", "e": "on the leave_out list"}


def test_msvd_with_vid_numbers_an_archive_and_sound_from_a_mirror():
    id_map = write("map", "-4wsuPCjDBc_5_15 vid1\nbQJQGoJF7_k_162_169 vid1201\neyhzdC936uk_15_27 vid1301\n")
    captions = write("captions", "vid1\ta\nvid1201\tb\nvid1301\tc\n")
    places = {"media": write("clips.tar"), "youtube_url": "http://127.0.0.1/{id}.mp4"}
    clips = load(layout="msvd", captions=captions, id_map=id_map, sound="url", **places).clips
    assert [clip.split for clip in clips] == ["train", "val", "test"]
    assert clips[1].video == Source("bQJQGoJF7_k_162_169", "archive")
    assert clips[1].audio == Source("http://127.0.0.1/bQJQGoJF7_k.mp4", "url", 162, 169)


def test_msrvtt_data_json_is_fetched_once(tmp_path):
    ids = ["video6512", "video6513", "video7010"]
    video = {"id": 0, "url": "http://127.0.0.1/v", "start time": 1.5, "end time": 9, "split": "train"}
    content = {
        "videos": [video | {"video_id": name} for name in ids],
        "sentences": [{"sen_id": 0, "video_id": name, "caption": "a"} for name in ids],
    }
    with zipfile.ZipFile("data.zip", "w") as archive:
        archive.writestr("msrvtt_data/MSRVTT_data.json", json.dumps(content))
    with FileServer(tmp_path) as server:
        for _ in range(2):
            clips = load(layout="msrvtt", captions=server.url("data.zip") + "#MSRVTT_data.json").clips
    assert len(server.requests) == 1
    assert [clip.split for clip in clips] == ["train", "val", "test"]
    assert clips[0].video == Source("http://127.0.0.1/v", "url", 1.5, 9)


def test_real_msvd(real_data):
    folder = real_data / "msvd"
    settings = {"layout": "msvd", "captions": folder / "raw_captions.json", "media": folder / "clips"}
    dataset = load(**settings)
    assert sizes(dataset) == (1200, 100, 670, 80_839)
    assert load(**settings, splits={name: folder / f"{name}_list.txt" for name in ("train", "val", "test")}) == dataset
    names = ("sents_train_lc_nopunc.txt", "coco_format_val_references.json", "sents_test_lc_nopunc.txt")
    settings |= {"captions": [folder / name for name in names], "id_map": folder / "youtube_mapping.txt"}
    assert set(load(**settings).clips) == set(dataset.clips)


def test_real_msrvtt(real_data):
    folder = real_data / "msrvtt"
    settings = {"layout": "msrvtt", "captions": sorted(folder.glob("*.zip")), "media": folder / "clips"}
    assert sizes(load(**settings)) == (6513, 497, 2990, 200_000)
    few = load(**settings, splits={"train": ["video7010", "video5344"], "val": ["video7011"], "test": ["video7012"]})
    assert sizes(few) == (2, 1, 1, 80) and all(Path(clip.video.location).exists() for clip in few.clips)
