"""Small files in each public data set's own layout."""

import csv
import zipfile
from pathlib import Path

import pytest
from dataset_files import load, summary, write, write_json, write_sound
from hypothesis import given
from hypothesis import strategies as st

from avcap.core.errors import UserError
from avcap.download.archives import unpack_archive
from avcap.download.receipts import read_receipt
from avcap.formats.captions import parse_annotations, read_captions
from avcap.formats.columns import Columns
from avcap.formats.documents import read_document
from avcap.formats.list_cells import captions_in
from avcap.formats.system_outputs import SystemOutput
from avcap.project import public_datasets
from avcap.settings.dataset import DatasetSettings
from avcap.settings.files import read_config

A, B, C = "aaaaaaaaa_a", "-bbbbbbbbbb", "ccccccccccc"


def watch(video):
    return f"https://www.youtube.com/watch?v={video}"


def vatex_files():
    def clip(video, start, **captions):
        return [{"videoID": f"{video}_{start:06}_{start + 10:06}", **captions}]

    return [
        write_json("vatex_training_v1.0.json", clip(A, 10, enCap=["a dog", "a pup"], chCap=["狗"])),
        write_json("vatex_validation_v1.0.json", clip(B, 0, enCap=["a cat"], chCap=["猫"])),
        write_json("vatex_public_test_english_v1.1.json", clip(C, 122, enCap=["a cow"])),
    ]


def test_vatex():
    assert summary(load(captions=vatex_files())) == {
        f"{A}_000010_000020": ("train", watch(A), 10, 20, "a dog", "a pup"),
        f"{B}_000000_000010": ("val", watch(B), 0, 10, "a cat"),
        f"{C}_000122_000132": ("test", watch(C), 122, 132, "a cow"),
    }
    mirrored = load(captions=vatex_files(), youtube_url="http://127.0.0.1/{id}.mp4")
    assert mirrored.clips[0].video.location == f"http://127.0.0.1/{A}.mp4"


def test_vatex_in_chinese_never_falls_back_to_english():
    files = vatex_files()
    assert read_captions(Path(files[0]), columns=Columns({"caption": "chCap"})) == {f"{A}_000010_000020": ["狗"]}
    with pytest.raises(UserError, match=r"english_v1.1.json has no column 'chCap'"):
        load(captions=files, columns={"caption": "chCap"})


@pytest.mark.parametrize("setting", ["clips", "media"])
@pytest.mark.parametrize(("name", "seconds", "span"), [("{}_000010_000020", 10, (None, None)), ("{}", 30, (10, 20))])
def test_vatex_files_may_be_trimmed_or_whole(setting, name, seconds, span):
    for video in (A, B, C):
        write_sound(f"videos/{name.format(video)}.wav", seconds)
    captions = write_json("v.json", [{"videoID": f"{video}_000010_000020", "enCap": ["x"]} for video in (A, B, C)])
    found = summary(load(captions=captions, **{setting: "videos"}))
    assert found[f"{A}_000010_000020"][1:4] == (f"videos/{name.format(A)}.wav", *span)


def activitynet(name, **videos):
    content = {
        video: {"duration": 20, "timestamps": spans, "sentences": [f" from {start}" for start, _ in spans]}
        for video, spans in videos.items()
    }
    return write_json(name, content)


def test_activitynet_is_tested_on_its_validation_videos(capsys):
    files = [
        activitynet("train.json", **{f"v_{A}": [[0, 9.5], [9.5, 20], [4.97, 4.97]], f"v_{B}": [[1, 2]]}),
        activitynet("val_1.json", **{f"v_{C}": [[0, 5]]}),
        activitynet("val_2.json", **{f"v_{C}": [[0, 5], [5, 7]]}),
    ]
    dataset = load(captions=files)
    found = summary(dataset)
    assert {clip_id: row[1:] for clip_id, row in found.items()} == {
        f"v_{A}_0_9.5": (watch(A), 0, 9.5, "from 0"),
        f"v_{A}_9.5_20": (watch(A), 9.5, 20, "from 9.5"),
        f"v_{B}": (watch(B), 1, 2, "from 1"),
        f"v_{C}_0_5": (watch(C), 0, 5, "from 0", "from 0"),
        f"v_{C}_5_7": (watch(C), 5, 7, "from 5"),
    }
    assert [row[0] for row in found.values()] in (
        ["train", "train", "val", "test", "test"],
        ["val", "val", "train", "test", "test"],
    )
    assert dataset.left_out == {f"v_{A}_4.97_4.97": "its span does not end after its start"}
    assert "validation clips are the test split" in capsys.readouterr().err
    in_archive = summary(load(captions=files, media=write("videos.tar")))
    assert in_archive[f"v_{B}"][1:4] == (f"v_{B}", 1, 2)


def test_youcook2():
    def video(name, subset):
        steps = [{"segment": [9 * n, 9 * n + 9], "id": n, "sentence": f"step {n}"} for n in range(2)]
        return {"duration": 20, "subset": subset, "recipe_type": "101", "annotations": steps, "video_url": watch(name)}

    videos = {A: video(A, "training"), B: video(B, "training"), C: video(C, "validation")}
    found = summary(load(captions=(path := write_json("youcookii_annotations_trainval.json", {"database": videos}))))
    assert len(found) == 6 and found[f"{C}_9_18"] == ("test", watch(C), 9, 18, "step 1")
    assert found[f"{A}_0_9"][0] == found[f"{A}_9_18"][0] != found[f"{B}_0_9"][0]
    assert parse_annotations(read_document(Path(path))).split_of(f"{C}_9_18") == "val"


@pytest.mark.parametrize("separator", "\t;")
def test_lsmdc(separator):
    def table(name, film):
        times = ["01.00.51.926", "01.00.52.926", "01.00.51.426", "01.00.53.426"]
        rows = [[f"{film}_{times[0]}-{times[1]}", *times, text] for text in ("SOMEONE waves, then sits.", "He sits.")]
        write_sound(f"clips/{film}/{rows[0][0]}.wav", 2)
        return write(name, *map(separator.join, rows))

    names = ["LSMDC16_annos_training.csv", "LSMDC16_annos_val.csv", "LSMDC16_challenge_1000_publictect.csv"]
    dataset = load(captions=[table(name, f"000{n}_Film") for n, name in enumerate(names)], media="clips")
    clip_id = "0002_Film_01.00.51.926-01.00.52.926"
    expected = ("test", f"clips/0002_Film/{clip_id}.wav", None, None, "SOMEONE waves, then sits.", "He sits.")
    assert summary(dataset)[clip_id] == expected and dataset.clips[2].group == "0002_Film"
    assert list(parse_annotations(read_document(Path(names[2]))).spans[clip_id]) == [(3651.426, 3653.426)]


def test_webvid():
    header = "videoid,name,page_idx,page_dir,duration,contentUrl"
    rows = [f'{n},"a dog, {n}",1,000001_000050,PT00H00M17S,http://127.0.0.1/{n}.mp4' for n in range(3)]
    files = [write("results_2M_train.csv", header, *rows[:2]), write("results_2M_val.csv", header, rows[2])]
    assert summary(load(captions=files))["2"] == ("test", "http://127.0.0.1/2.mp4", None, None, "a dog, 2")


def panda(name, video, spans, captions):
    with Path(name).open("w", newline="") as file:
        header = ["videoID", "url", "timestamp", "caption", "matching_score"]
        csv.writer(file).writerows([header, [video, watch(video), spans, captions, [0.45] * len(spans)]])
    return name


def test_panda():
    spans = [["0:00:01.000", "0:00:04.000"], ["0:01:05.000", "0:01:09.500"]]
    files = [
        panda("panda70m_training_2m.csv", A, spans, ["A dog's bowl.", 'A sign says "it\'s open".']),
        panda("panda70m_validation.csv", B, spans[:1], ["A cat."]),
        panda("panda70m_testing.csv", C, spans[1:], ["A cow."]),
    ]
    assert summary(load(captions=files)) == {
        f"{A}_1_4": ("train", watch(A), 1, 4, "A dog's bowl."),
        f"{A}_65_69.5": ("train", watch(A), 65, 69.5, 'A sign says "it\'s open".'),
        B: ("val", watch(B), 1, 4, "A cat."),
        C: ("test", watch(C), 65, 69.5, "A cow."),
    }
    assert read_captions(Path(files[1]), [f"{B}_1_4"]) == {f"{B}_1_4": ["A cat."]}
    with pytest.raises(UserError, match=r"line 2: .* 1 caption\(s\) for 2 spans"):
        read_captions(Path(panda("bad.csv", A, spans, ["A dog."])))


@given(st.lists(st.text("ab '\"\\,[]é\n"), min_size=1, max_size=4))
def test_a_list_cell_comes_back_as_python_or_numpy_prints_it(captions):
    assert captions_in(repr(captions)) == captions
    assert captions_in(f"[{' '.join(map(repr, captions))}]") == captions


@pytest.mark.parametrize("cell", ["[music] a man sings", "[1, 2]", "['a'] and ['b']", "[__import__('os')]", '["a" b]'])
def test_brackets_alone_do_not_make_a_list(cell):
    assert captions_in(cell) == [cell]


def test_an_output_with_times_is_scored_span_by_span():
    output = SystemOutput([Path(write("out.csv", "id,caption,start,end", f"v_{A},x,0.0,9.5", f"v_{A},y,9.5,20"))])
    references = read_captions(Path(activitynet("val_1.json", **{f"v_{A}": [[0, 9.5], [9.5, 20]]})), output)
    assert output.first_captions() == {f"v_{A}_0_9.5": "x", f"v_{A}_9.5_20": "y"}
    assert references == {f"v_{A}_0_9.5": ["from 0"], f"v_{A}_9.5_20": ["from 9.5"]}


@pytest.mark.parametrize("file_name", ["{}", "Y{}", "{}_30"])
def test_audiocaps(file_name):
    header, splits = "audiocap_id,youtube_id,start_time,caption", {A: "train", B: "val", C: "test"}
    files = [write(f"{split}.csv", header, f"1,{video},30,x", f"2,{video},30,y") for video, split in splits.items()]
    assert summary(load(captions=files)) == {
        video: (split, watch(video), 30, 40, "x", "y") for video, split in splits.items()
    }
    for video in splits:
        write_sound(f"sounds/{file_name.format(video)}.wav", 10)
    name = f"{file_name.format(C)}.wav"
    assert summary(load(captions=files, media="sounds"))[C] == ("test", f"sounds/{name}", None, None, "x", "y")
    assert read_captions(Path("test.csv"), [name]) == {name: ["x", "y"]}


def clotho_files():
    names = {"development": "Rain,  heavy .wav", "validation": "KOOKABURRA..WAV.wav", "evaluation": "test 1.wav"}
    for part, name in names.items():
        write_sound(f"clotho/{part}/{name}", 1)
    header = "file_name,caption_1,caption_2"
    return [write(f"clotho_captions_{part}.csv", header, f'"{name}",x,y') for part, name in names.items()]


@pytest.mark.parametrize("setting", ["clips", "media"])
def test_clotho(setting):
    assert sorted(summary(load(captions=clotho_files(), **{setting: "clotho"})).values()) == [
        ("test", "clotho/evaluation/test 1.wav", None, None, "x", "y"),
        ("train", "clotho/development/Rain,  heavy .wav", None, None, "x", "y"),
        ("val", "clotho/validation/KOOKABURRA..WAV.wav", None, None, "x", "y"),
    ]


def test_clotho_from_a_zip():
    files = clotho_files()
    with zipfile.ZipFile("clotho.zip", "w") as archive:
        for path in Path("clotho").rglob("*.wav"):
            archive.write(path)
    sources = [clip.video for clip in load(captions=files, media="clotho.zip").clips]
    unpack_archive(Path("clotho.zip"), sources, Path("unpacked"), Path("receipt.json"))
    assert [Path(copy.location).is_file() for copy in read_receipt(Path("receipt.json")).outcomes.values()] == [
        True
    ] * 3


@pytest.mark.parametrize("name", sorted(public_datasets()))
def test_each_named_data_set_has_valid_settings(name):
    assert DatasetSettings(name=name, **read_config(public_datasets()[name])).captions
