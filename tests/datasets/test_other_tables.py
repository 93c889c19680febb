"""Parquet files, workbooks, and tables whose columns the user names."""

import json
from datetime import time
from pathlib import Path

import pandas as pd
import pytest
from dataset_files import load, summary, write
from openpyxl import Workbook

from avcap.core.errors import UserError
from avcap.core.settings import validated
from avcap.formats import documents
from avcap.formats.captions import read_captions
from avcap.formats.columns import Columns
from avcap.formats.system_outputs import SystemOutput
from avcap.settings.dataset import DatasetSettings

ROWS = [["id", "caption"], ["007", 'a man, "Bond"\nwaves'], ["NA", "None"], [12, "狗"]]
EXPECTED = {"007": ['a man, "Bond"\nwaves'], "NA": ["None"], "12": ["狗"]}


def workbook(**sheets):
    book = Workbook()  # its first sheet stays empty
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("book.xlsx")
    return Path("book.xlsx")


def parquet(frame):
    pd.DataFrame(frame).to_parquet("table.parquet")
    return Path("table.parquet")


def test_a_workbook_keeps_ids_as_they_are_written():
    path = workbook(captions=[["My captions"], [], *ROWS])
    assert read_captions(path) == EXPECTED
    assert SystemOutput([path]).first_captions() == {clip_id: texts[0] for clip_id, texts in EXPECTED.items()}


def test_sheets_are_named_and_may_give_the_split():
    header = ["id", "url", "start", "end", "caption"]
    sheets = {x: [header, [x[:2], f"http://127.0.0.1/{x}", 1.5, time(0, 1, 23), "x"]] for x in ("train", "val", "test")}
    with pytest.raises(UserError, match=r"Name one sheet.*'train', 'val', 'test'"):
        read_captions(workbook(**sheets))
    found = summary(load(captions=[f"book.xlsx#{name}" for name in sheets]))
    assert found["va"] == ("val", "http://127.0.0.1/val", 1.5, 83, "x")


def test_parquet_with_lists_missing_values_and_media():
    frame = pd.DataFrame(
        {
            "id": [2**60 + 1, 7, 8],
            "audio": [{"bytes": b"\0\xff", "path": "a.wav"}] * 3,
            "caption": [["a dog's bowl", "狗"], ["a cat"], None],
            "note": ["x", None, "y"],
        }
    )
    expected = {str(2**60 + 1): ["a dog's bowl", "狗"], "7": ["a cat"]}
    assert read_captions(parquet(frame)) == read_captions(parquet(frame.set_index("id"))) == expected


def test_a_public_data_set_is_recognised_in_parquet_too():
    path = parquet({"video_id": ["v_aaaaaaaaaaa"], "timestamps": [[[0, 1.5], [2, 3]]], "sentences": [["x", "y"]]})
    assert read_captions(path, ["v_aaaaaaaaaaa_2_3"]) == {"v_aaaaaaaaaaa_0_1.5": ["x"], "v_aaaaaaaaaaa_2_3": ["y"]}


def test_parquet_that_expands_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(documents, "MAX_BYTES", 100_000)
    with pytest.raises(UserError, match="over the limit"):
        read_captions(parquet({"id": range(1000), "caption": ["x" * 1000] * 1000}))


def test_a_truncated_file_is_explained():
    for path in (workbook(captions=ROWS), parquet({"id": ["a"], "caption": ["x"]})):
        path.write_bytes(path.read_bytes()[:-30])
        with pytest.raises(UserError, match="Cannot read"):
            read_captions(path)


RECORDS = [{"id": n, "Key": name, "caption": "wrong", "What's shown": f"a {name}"} for n, name in enumerate("ab")]
NAMED = {"id": "key", "caption": "What's shown"}


@pytest.mark.parametrize(
    "save",
    [
        lambda: write("t.csv", pd.DataFrame(RECORDS).to_csv(index=False)),
        lambda: write("t.json", json.dumps(RECORDS)),
        lambda: write("t.jsonl", *map(json.dumps, RECORDS)),
        lambda: write("t.jsonl", *(json.dumps({"Key": x, "What's shown": f"a {x}"}) for x in "ab")),
        lambda: parquet(RECORDS),
    ],
)
def test_named_columns_beat_the_usual_ones(save):
    assert read_captions(Path(save()), columns=Columns(NAMED)) == {"a": ["a a"], "b": ["a b"]}
    assert SystemOutput([Path(save())], columns=Columns(NAMED)).first_captions() == {"a": "a a", "b": "a b"}


def test_one_table_may_hold_references_and_predictions():
    path = Path(write("t.csv", "id,gt1,gt2,caption,prediction", "a,x,y,ours,theirs"))
    columns = Columns.parse(["caption=gt, prediction=caption"])
    assert read_captions(path, columns=columns) == {"a": ["x", "y"]}
    assert SystemOutput([path], columns=columns).first_captions() == {"a": "ours"}


def test_dataset_columns_serve_every_table():
    clips = write("clips.csv", "key,file,from,to,part", *(f"{x},{x}.mp4,1,2,{x}" for x in ("train", "val", "test")))
    captions = write("captions.csv", "id,name", "train,x", "val,y", "test,z")
    columns = {"id": "key", "caption": "name", "start": "from", "end": "to", "split": "part"}
    assert summary(load(clips=clips, captions=captions, columns=columns))["val"] == ("val", "val.mp4", 1, 2, "y")
    with pytest.raises(UserError, match="No file has the header 'too'"):
        load(clips=clips, captions=captions, columns=columns | {"end": "too"})


def test_bad_names_are_explained():
    with pytest.raises(UserError, match=r"columns: 'captoin' is not a column.*Did you mean 'caption'"):
        validated(DatasetSettings, {"columns": {"captoin": "name"}})
    for option in ("videoid", "id=a,id=b"):
        with pytest.raises(UserError, match="COLUMN=HEADER"):
            Columns.parse([option])
