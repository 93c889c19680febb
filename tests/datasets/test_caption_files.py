import csv
import json
import re
import zipfile

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from avcap.core.errors import UserError
from avcap.formats.captions import read_captions
from avcap.formats.clip_info import parse_seconds

EXPECTED = {"007": ["a man, smiling", "he waves"], "NA": ["a dog"]}
PAIRS = [(clip_id, caption) for clip_id, captions in EXPECTED.items() for caption in captions]
COCO = {
    "images": [{"id": 1, "file_name": "007.jpg"}, {"id": 2, "file_name": "NA.jpg"}],
    "annotations": [{"id": 9, "image_id": 1 + (name == "NA"), "caption": text} for name, text in PAIRS],
}


def saved(folder, text):
    (folder / "captions").write_text(text, encoding="utf-8", newline="")
    return folder / "captions"


@pytest.mark.parametrize(
    "text",
    [
        "id,caption\n007,a man, smiling\n007,he waves\nNA,a dog",
        'id, caption\n007, "a man, smiling"\n007, he waves\nid, caption\nNA, a dog',
        "\ufeffMy captions;;\r\n;;\r\nID;Caption;\r\n007;a man, smiling;\r\n;;\r\n007;he waves;\r\nNA;a dog;\r\n",
        "Caption\tVideo ID\na man, smiling\t007\nhe waves\t007\na dog\tNA\n",
        'file_name,caption_1,caption_2\n007,"a man, smiling",he waves\nNA,a dog,\n',
        '007,"a man, smiling"\n007,he waves\nNA,a dog\n',
        "# a comment\n\n007 a man, smiling\n007 he waves\nNA a dog\n",
        "007\ta man, smiling\n007\the waves\nNA\ta dog\n",
        json.dumps(EXPECTED),
        json.dumps(COCO),
        json.dumps({"videos": [], "sentences": [{"video_id": name, "caption": text} for name, text in PAIRS]}),
        "\n".join(json.dumps({"id": name, "caption": text}) for name, text in PAIRS),
    ],
)
def test_every_layout_reads_the_same_zipped_or_not(tmp_path, text):
    assert read_captions(saved(tmp_path, text)) == EXPECTED
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("captions", text)
    assert read_captions(tmp_path / "a.zip") == EXPECTED


def test_coco_images_go_by_number_for_those_who_use_numbers(tmp_path):
    assert read_captions(saved(tmp_path, json.dumps(COCO)), ids=["2"])["2"] == ["a dog"]


def test_microsofts_table_gives_its_english_rows(tmp_path):
    text = "VideoID,Start,End,WorkerID,Source,AnnotationTime,Language,Description\r\r\n"
    text += "-4wsuPCjDBc,5,15,1,clean,9,English,A squirrel eats.\r\r\n-4wsuPCjDBc,5,15,2,clean,9,German,Ein Tier.\r\r\n"
    text += "-4wsuPCjDBc,5,15,3,unverified,9,English,\r\r\n"
    assert read_captions(saved(tmp_path, text)) == {"-4wsuPCjDBc_5_15": ["A squirrel eats."]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no captions"),
        ('id,caption\na,"open\nb,next\n', "line 2: a quote"),
        ("id,caption\n#NAME?,a dog\n", "formula"),
        ("id,caption\n,a dog\n", "line 2: the id is empty"),
        ("id,caption\na," + "x" * 10_001, "limit"),
        ("a,b,c\n1,2,3\n", "header"),
        ("a" + "\t00.00.01.000\t00.00.02.000" * 2 + "\tHe sits.\tHe _____.\n", "7 cells"),
        ("audiocap_id,youtube_id,start_time,caption\n1,aaaaaaaaaaa,,a dog\n", "line 2: .* no start time"),
        ('id,caption\na,"[{""b"": 1}]"\n', "not text"),
        ('{"a": ["b"],\n', "line 2: not valid JSON"),
        ('[{"a": 1}]', "none of these layouts"),
        ("i\0d\0", "UTF-8"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read_captions(saved(tmp_path, text))


def cell(alphabet):
    return st.text(alphabet, min_size=1, max_size=12).map(str.strip).filter(bool)


@given(
    st.dictionaries(cell("a0-/é ,;#"), st.lists(cell("ab ,;\t\n\"'|é"), min_size=1, max_size=3), min_size=1),
    st.sampled_from(",;\t"),
)
def test_what_a_spreadsheet_writes_comes_back(tmp_path_factory, captions, separator):
    if separator == "\t":  # such a cell looks just like rows whose quotes are plain text
        cells = [text for texts in captions.values() for text in texts]
        assume(not any("\n" in text and re.search(r"\w.*\t.*\w", text) for text in cells))
    path = tmp_path_factory.mktemp("table") / "captions.csv"
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        rows = [(name, text) for name, texts in captions.items() for text in texts]
        csv.writer(file, delimiter=separator).writerows([("Id", "Caption"), *rows])
    assert read_captions(path) == captions


@pytest.mark.parametrize("text", ["83.5", "83,5", "1:23.5", "00:01:23,500", "83.5 s", "8.35E+01"])
def test_times(text):
    assert parse_seconds(text) == 83.5


@pytest.mark.parametrize("text", ["-1", "nan", "1:75", "1,234", "1:2:3:4", "soon"])
def test_bad_or_ambiguous_times(text):
    with pytest.raises(ValueError, match="time"):
        parse_seconds(text)
