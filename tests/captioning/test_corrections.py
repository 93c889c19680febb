"""What a user does to an output survives a rerun."""

import csv
import hashlib
import io
import json
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from projects import read_rows
from typer.testing import CliRunner

from avcap import UserError
from avcap.captioning.outputs.corrections import merged
from avcap.cli import app
from avcap.datasets.load import load_dataset
from avcap.formats.journal import Journal
from avcap.settings.dataset import DatasetSettings

TABLE = Path("out.csv")


def save(rows, title="", separator=",", encoding="utf-8", **options):
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], delimiter=separator, **options)
    writer.writeheader()
    writer.writerows(rows)
    TABLE.write_bytes((title + text.getvalue()).encode(encoding))


def test_corrections_in_a_spreadsheet_survive_new_files(caption, make_video):
    make_video("videos/007.mp4", [(0, 4), (1, 4.5), (2, 4)])
    make_video("videos/bad.mp4", [(3, 1)])
    caption("videos", output=TABLE, cut="scenes")
    first, _, third, _ = ({"Rating": "5"} | row | {"id": "7"} for row in read_rows(TABLE))
    edited = [third | {"start": "8,5", "end": "12"}, first | {"caption": "Café; “a” test.", "start": "0"}]
    save(edited, "Checked on Monday\r\n", ";", "utf-8-sig")
    before = TABLE.read_bytes()
    caption("videos", output=TABLE, cut="scenes")
    assert TABLE.read_bytes() == before

    for name, seed in ("a", 4), ("b", 5):
        [new] = caption(make_video(f"videos/{name}.mp4", [(seed, 1)]), cut="scenes").captions
        assert not caption("videos", output=TABLE, cut="scenes").problems
        before += f";{name};{new.caption};videos/{name}.mp4;0.0;1.0;;\r\n".encode()
        assert TABLE.read_bytes() == before


def test_corrections_in_json_lines_follow_a_file_that_is_renamed(caption, videos, make_video):
    table = Path("out.jsonl")
    caption("videos", output=table)
    rows = [json.loads(line) for line in table.read_text().splitlines()]
    rows[0] |= {"caption": "Mine.", "checked": True}
    table.write_text("\n\n".join(map(json.dumps, rows)))
    videos[0].rename("videos/z.mp4")
    make_video("videos/0.mp4", [(9, 1)])
    shutil.copy(videos[1], "videos/copy.mp4")
    caption("videos", output=table)
    now = [json.loads(line) for line in table.read_text().splitlines()]
    assert now[:5] == [rows[0] | {"id": "z", "path": "videos/z.mp4"}, *rows[1:]]
    assert sorted(row["id"] for row in now[5:]) == ["0", "copy"]


def test_a_table_that_is_saved_during_a_run_keeps_the_edit(caption, videos, batches, monkeypatch):
    from avcap.systems.predictor import Predictor

    def edit_then_caption(*arguments, original=Predictor.caption):
        if len(batches) == 1:
            save([row | {"caption": "Mine."} for row in read_rows(TABLE)])
        return original(*arguments)

    monkeypatch.setattr(Predictor, "caption", edit_then_caption)
    caption("videos", output=TABLE)
    assert [row["caption"] == "Mine." for row in read_rows(TABLE)] == [True, True, False, False, False]


@pytest.mark.parametrize("lines_kept", range(1, 6))
def test_a_kill_between_the_table_and_its_journal_loses_and_repeats_nothing(caption, videos, batches, lines_kept):
    caption("videos", output=TABLE)
    whole, lines = TABLE.read_text(), Path(".out.csv.journal").read_text().splitlines()
    last = [n for n, line in enumerate(lines) if '"table"' in line or '"rows ' in line][lines_kept - 1]
    Path(".out.csv.journal").write_text("\n".join(lines[: last + 1]))
    TABLE.write_text("".join(whole.splitlines(keepends=True)[: 1 + (lines_kept + 1) // 2 * 2]))
    caption("videos", output=TABLE)
    assert TABLE.read_text() == whole


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("out.csv", "id,caption\n0,café".encode("cp1252"), "not UTF-8"),
        ("out.csv", b"0,a caption\n", "no header"),
        ("out.jsonl", b'\n{"id": "0", "caption": "a "b""}', "line 2: this is not JSON"),
    ],
)
def test_a_table_that_cannot_be_read_is_left_alone(caption, videos, name, content, message):
    caption(videos[0], output=name)
    Path(name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        caption("videos", output=name)
    assert Path(name).read_bytes() == content


def test_two_files_never_share_an_id(caption, videos, make_video):
    caption(videos[0], output=TABLE)
    other = make_video("more/0.mp4", [(9, 1)])
    assert "already has the id '0'" in caption(other, output=TABLE).problems[other]
    caption([videos[0], other], output=TABLE)
    assert [row["id"] for row in read_rows(TABLE)] == ["videos/0.mp4", "more/0.mp4"]


def test_a_table_of_release_0_2_gains_columns_unless_it_was_edited(caption, videos, batches):
    caption(videos[:2], output=TABLE)
    rows, journal = read_rows(TABLE), Journal(Path(".out.csv.journal"))
    save([{name: row[name] for name in ("id", "caption", "path", "start", "end")} for row in rows])
    old, recipe = TABLE.read_bytes(), journal.get("table")[0][0]
    journal.update({"table": None, f"out.csv {hashlib.sha256(old).hexdigest()}": [[recipe, "csv"], "a plan"]})
    TABLE.write_bytes(old + b"mine,A row.\n")
    with pytest.raises(UserError, match=re.escape("edited table of avcap 0.2")):
        caption("videos", output=TABLE)
    TABLE.write_bytes(old)
    caption("videos", output=TABLE)
    assert read_rows(TABLE)[:2] == rows
    assert len(read_rows(TABLE)) == sum(map(len, batches)) == 5


def test_text_files_go_beside_their_clips_and_keep_their_edits(caption, make_model, make_video):
    clips = [make_video(name, [(n, 1)]) for n, name in enumerate(["v/a.mp4", "v/a.mov", "v/deep/b.mp4", "v/c.mp4"])]
    Path("v/c.txt").write_text("My notes.")
    done = CliRunner().invoke(app, ["caption", "v", "--format", "txt", "--model", str(make_model()), "--trust-code"])
    assert (done.exit_code, done.stdout, Path("v/c.txt").read_text()) == (1, "", "My notes.")
    texts = [Path(name).read_text() for name in ("v/a.mp4.txt", "v/a.mov.txt", "v/deep/b.txt")]
    assert texts == [f"{row.caption}\n" for row in caption(clips[:3]).captions]

    Path("v/deep/b.txt").write_text("Mine.")
    make_video("v/deep/long.mp4", [(0, 70), (1, 60)], fps=1)
    assert not caption("v/deep", format="txt").problems
    assert Path("v/deep/b.txt").read_text() == "Mine."
    assert Path("v/deep/long.txt").read_text().count("\n") == 1


tables = st.dictionaries(st.integers(0, 4), st.sampled_from("xyz"), min_size=1).map(
    lambda texts: [{"id": "a", "path": "a", "start": n, "end": n + 1, "caption": texts[n]} for n in sorted(texts)]
)


@given(tables, tables, tables)
def test_a_merge_takes_each_side_s_changes_and_the_user_s_first(written, current, fresh):
    assert merged(written, written, fresh) == fresh
    assert merged(written, current, written) == current
    result = merged(written, current, fresh)
    assert all(row in result for row in current if row not in written)
    deleted = {row["start"] for row in written} - {row["start"] for row in current}
    assert not any(row["start"] in deleted for row in result)


@pytest.mark.parametrize("name", ["scenes.csv", "out/scenes.jsonl"])
def test_a_corrected_table_of_scenes_is_a_data_set(caption, make_video, name):
    for number in range(4):
        make_video(f"videos/{number}.mp4", [(number, 4), (number + 9, 4)])
    first = caption("videos", output=name, cut="scenes").captions[0].caption
    Path(name).write_text(re.sub(f'(?<=[,"]){first}(?=[,"])', "Mine.", Path(name).read_text(), count=1))
    make_video("videos/new.mp4", [(20, 4)])
    caption("videos", output=name, cut="scenes")
    dataset = load_dataset(DatasetSettings(captions=[name]))
    assert (len(dataset.clips), dataset.captions["0_0_4"]) == (9, ["Mine."])
    [second] = (clip.video for clip in dataset.clips if clip.id == "0_4_8")
    assert (Path(second.location).resolve(), second.start, second.end) == (Path("videos/0.mp4").resolve(), 4, 8)
