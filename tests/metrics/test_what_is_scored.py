"""The right captions meet the right references, in `avcap score` and in the workflow alike."""

import csv
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avcap.commands.mbr import mbr
from avcap.commands.score import score
from avcap.core.errors import UserError
from avcap.datasets.load import load_dataset
from avcap.formats.captions import parse_annotations, read_captions
from avcap.formats.documents import Document
from avcap.formats.outputs import read_output
from avcap.metrics.settings import ScoreSettings
from avcap.settings.dataset import DatasetSettings
from avcap.settings.hardware import Hardware
from avcap.stages.score import score_all
from avcap.systems.jobs import Inputs, Outputs
from avcap.systems.outside import OutsideSystem

TRUTH = {"a": "one dog runs fast", "b": "two cats sleep here"}
SAID = {"a": "one dog sits down", "b": "two cats sit down"}  # half of the words are right


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, *lines):
    text = "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines)
    Path(name).write_text(text, encoding="utf-8")
    return Path(name)


def bleu1(system, references, **options):
    return round(score(system, references, metrics=["bleu1"], bootstrap_samples=0, **options).scores["bleu1"], 6)


def both(header):
    return write("both.csv", header, *(f"{i},{TRUTH[i]},{SAID[i]}" for i in TRUTH))


@pytest.mark.parametrize(
    "header",
    ["id,reference,prediction", "id,caption,generated", "ID,Caption,Predicted caption", "id,reference,output"],
)
def test_the_prediction_is_scored_and_not_the_reference_beside_it(header):
    assert bleu1(both(header), both(header)) == 0.5
    records = (dict(zip(header.split(","), (i, TRUTH[i], SAID[i]), strict=True)) for i in TRUTH)
    assert read_output(write("both.jsonl", *records)) == SAID


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("id,caption,blip", "are the references themselves, and it also has 'blip'"),
        ("id,reference,caption", "are the references themselves, and it also has 'reference'"),
        ("id,pred_1,pred_2", "'pred1', 'pred2' all look like a system's captions"),
    ],
)
def test_columns_that_do_not_say_which_is_the_system_are_refused(header, message):
    with pytest.raises(UserError, match=message):
        bleu1(both(header), both(header) if "pred" not in header else {"a": ["x"]})


def test_a_flag_or_a_date_is_no_prediction():
    assert read_output(write("s", "id,caption,generated", "a,a dog,2024-05-01", "b,a cat,yes"))["b"] == "a cat"
    assert read_output(write("s", {"id": "a", "caption": "a dog", "generated": True, "pred": 0.9})) == {"a": "a dog"}
    assert read_output(write("s", "id,caption,generated", "a,a dog,")) == {"a": ""}


def test_the_id_of_a_record():
    assert list(read_output(write("s", [{"id": 2, "image_id": 1, "caption": "x"}]))) == ["1"]
    assert list(read_output(write("s", {"id": 0, "video_id": "v", "caption": "x"}))) == ["v"]
    assert list(read_output(write("s", {"id": "v_1", "video_id": "v", "caption": "x"}))) == ["v_1"]


@pytest.mark.parametrize(
    ("theirs", "ours"), [("{}.wav", "{}"), ("{}", "{}.mp4"), ("audio/{}.WAV", "{}"), ("{}", "videos/{}.mp4")]
)
def test_a_file_name_matches_its_stem(theirs, ours):
    references = write("r.csv", "file_name,caption_1", *(f"{theirs.format(i)},{TRUTH[i]}" for i in TRUTH))
    system = write("s.json", {ours.format(i): text for i, text in SAID.items()})
    assert bleu1(system, references) == 0.5
    other = write("t.json", {theirs.format(i): text for i, text in SAID.items()})
    assert mbr([system, other], "bleu", validation=references, threads=1) == read_output(system)


def test_a_stem_of_two_files_matches_neither():
    with pytest.raises(UserError, match=r"references lack \('a'\)"):
        bleu1({"a": "x"}, {"a.wav": ["x"], "a.mp4": ["y"]}, subset=True)


def test_spans_are_scored_under_the_ids_that_a_data_set_gives_them():
    rows = [f"v,0,1,test,{TRUTH['a']}", f"v,1,2.5,test,{TRUTH['b']}", "w,0,1,train,x"]
    references = write("r.csv", "id,start,end,split,caption", *rows)
    assert bleu1(write("s.json", {"v_0_1": SAID["a"], "v_1_2.5": SAID["b"]}), references, split="test") == 0.5


def coco(stems):
    """The images have the numbers 1 to 4. The first two are the test clips."""
    texts = [*TRUTH.values(), "for training", "for validation"]
    images = [{"id": n, "file_name": f"{stem}.jpg"} for n, stem in enumerate(stems, start=1)]
    splits = ["test", "test", "train", "val"]
    rows = [{"image_id": n + 1, "caption": texts[n], "split": splits[n]} for n in range(4)]
    return write("coco.json", {"images": images, "annotations": rows})


def in_workflow(files, references):
    dataset = load_dataset(DatasetSettings(captions=references, videos=False))
    captions = {
        c.split: {o.id: dataset.captions[o.id] for o in dataset.clips if o.split == c.split} for c in dataset.clips
    }
    system, best = OutsideSystem(name="theirs", outside_files=map(str, files)), Path("best.jsonl")
    outputs = Outputs("theirs", {"test": [best]}, {"test": Path("test.jsonl")})
    system.generate(Inputs(captions, dataset=dataset), outputs, Hardware())
    return bleu1(best, captions["test"])


def by_the_verb(files, references):
    return bleu1(files[0], references, split="test")


@pytest.mark.parametrize("way", [in_workflow, by_the_verb])
class TestOneRule:
    @pytest.mark.parametrize("stems", ["abcd", "2143"])
    def test_coco_results_go_by_the_images_number(self, way, stems):
        results = [{"id": 2, "image_id": 1, "caption": SAID["a"]}, {"id": 1, "image_id": 2, "caption": SAID["b"]}]
        assert way([write("s.json", results)], coco(stems)) == 0.5

    def test_clips_of_other_splits_are_skipped_but_unknown_ones_are_not(self, way):
        assert way([write("s.json", SAID | {"c": "x"})], coco("abcd")) == 0.5
        with pytest.raises(UserError, match=r"references lack \('stray'\)"):
            way([write("s.json", SAID | {"stray": "x"})], coco("abcd"))

    def test_a_clip_may_not_come_twice(self, way):
        with pytest.raises(UserError, match="names one clip twice, such as 'a'"):
            way([write("s.json", SAID | {"a.jpg": "x"})], coco("abcd"))


def test_the_last_of_several_files_does_not_win():
    selection = write("selection.json", {"captions": {"test": {i: [text] for i, text in TRUTH.items()}}})
    decodings = [("theirs", "outside", "test", [write("1.json", SAID), write("2.json", {"b": "x"})])]
    with pytest.raises(UserError, match=r"2.json repeats clips of 1.json, such as 'b'"):
        score_all(decodings, selection, ScoreSettings(), Path("scores.csv"))


@pytest.mark.parametrize(
    "text", ['{"a": ["x"], "b": ["y"], "a": ["z"]}', '{"id": "b", "caption": "x"}\n{"id": "b", "a": 1, "a": 2}']
)
def test_a_repeated_key_in_references_is_refused(text):
    with pytest.raises(UserError, match="more than one entry for 'a'"):
        read_captions(write("r.json", text))


@pytest.mark.parametrize("separator", "\t|")
def test_a_quote_in_a_plain_table_swallows_no_rows(separator):
    said = {"a": '"Stop, he says', "b": "a dog", "c": 'a screen of 24"', "d": '"Go" is written', "e": '"never closed'}
    path = write("t.tsv", *(separator.join(row) for row in [("id", "caption"), *said.items()]))
    assert read_output(path) == said
    assert read_captions(path) == {i: [text] for i, text in said.items()}


def test_a_quote_in_the_first_column_swallows_no_rows():
    assert read_output(write("t.tsv", "caption\tid", '"Stop\ta', 'now"\tb')) == {"a": '"Stop', "b": 'now"'}


def test_a_spreadsheets_tsv_is_still_unquoted():
    said = {"a": '"Stop",\nhe says', "b": "a\tdog"}
    with Path("t.tsv").open("w", newline="") as file:
        csv.writer(file, delimiter="\t").writerows([("id", "caption"), *said.items()])
    assert read_output(Path("t.tsv")) == said


@given(st.lists(st.text('a ",', max_size=5).map("{}x".format) | st.just('x"'), min_size=1, max_size=8))
def test_every_line_of_a_plain_tsv_is_a_row(texts):
    table = "id\tcaption\n" + "".join(f"{n}\t{text}\n" for n, text in enumerate(texts))
    assert parse_annotations(Document("t", table)).captions == {str(n): [x.strip()] for n, x in enumerate(texts)}
