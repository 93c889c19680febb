"""`--columns`, for tables whose headers avcap would not guess."""

import json

import pytest

from avcap.commands import mbr, score
from avcap.core.errors import UserError


@pytest.fixture
def tables(tmp_path):
    (tmp_path / "truth.csv").write_text("nr,gold\n1,a dog runs\n1,a dog\n2,two men talk\n")
    (tmp_path / "ours.csv").write_text("nr,said,other\n1,a dog,rain falls\n2,two men,snow falls\n")
    return tmp_path / "truth.csv", tmp_path / "ours.csv"


def test_score(tables, capsys):
    truth, ours = tables
    score.command([ours], truth, as_json=True, columns=["id=nr,caption=gold", "prediction=said"])
    expected = score.score({"1": "a dog", "2": "two men"}, {"1": ["a dog runs", "a dog"], "2": ["two men talk"]})
    assert json.loads(capsys.readouterr().out) == expected.as_dict() | {"system": "ours"}
    with pytest.raises(UserError, match="No file has the header 'part'"):
        score.score(ours, truth, columns={"id": "nr", "caption": "gold", "prediction": "said", "split": "part"})


def test_mbr(tables, tmp_path):
    truth, ours = tables
    output = tmp_path / "merged.jsonl"
    mbr.command([ours], "cider", output, idf=truth, validation=truth, columns=["id=nr,caption=gold,prediction=said"])
    assert [json.loads(line)["caption"] for line in output.read_text().splitlines()] == ["a dog", "two men"]
    with pytest.raises(UserError, match="overwrite"):
        mbr.command(
            [ours], "cider", output, idf=truth, validation=truth, columns=["id=nr,caption=gold,prediction=other"]
        )
