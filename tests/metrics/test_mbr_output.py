"""`avcap mbr` replaces only what it wrote itself."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from avcap.cli import app
from avcap.commands.mbr import mbr
from avcap.core.errors import UserError
from avcap.formats.outputs import read_output, write_captions

OUT = Path("out.jsonl")


@pytest.fixture(autouse=True)
def lists(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("ours", "theirs"):
        write_captions(Path(name), [("a", f"{name} one"), ("b", f"{name} two")])


def refused(message, nbest="ours", **options):
    before = OUT.read_bytes()
    with pytest.raises(UserError, match=f"{message}.*--overwrite"):
        mbr(nbest, "bleu", OUT, threads=1, **options)
    assert OUT.read_bytes() == before


def test_nothing_else_is_overwritten():
    OUT.write_text("my notes")
    refused("did not write it")
    assert not list(Path().glob(".*"))
    assert CliRunner().invoke(app, ["mbr", "ours", "--utility", "bleu", "-o", str(OUT), "--overwrite"]).exit_code == 0
    refused("other models or settings", "theirs")
    write_captions(Path("ours"), [("a", "new"), ("b", "new"), ("c", "new")])
    assert mbr("ours", "bleu", OUT, threads=1) == read_output(OUT) == dict.fromkeys("abc", "new")
    write_captions(Path("ours"), [("a", "new")])
    refused("other clips too: 'b', 'c'")
    OUT.write_text(OUT.read_text().replace("new", "corrected"))
    refused("edited")


def test_an_output_without_a_journal_may_be_made_again_as_it_is():
    OUT.write_bytes(Path("ours").read_bytes())
    assert mbr("ours", "bleu", OUT, threads=1) == read_output(OUT)


def test_a_dash_prints(capsys):
    mbr("ours", "bleu", "-", threads=1)
    assert json.loads(capsys.readouterr().out.splitlines()[1]) == {"id": "b", "caption": "ours two"}
    assert {path.name for path in Path().iterdir()} == {"ours", "theirs"}
