"""A receipt is the output of a download or unpack job: for each source, its local file or the reason it has none."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from avcap.core.atomic import write_text
from avcap.core.clips import Source
from avcap.core.errors import UserError

VERSION = 1
Fetched = Source | str  # the local file and the clip's span within it, or the reason why the clip is lost


class Receipt(NamedTuple):
    outcomes: dict[Source, Fetched]
    attempt: str | None  # this and `retry_round` decide when lost clips are retried: see attempts.py
    retry_round: int


def write_receipt(
    path: Path, outcomes: Mapping[Source, Fetched], attempt: str | None = None, retry_round: int = 0
) -> None:
    items = [
        {"source": asdict(source), "outcome": outcome if isinstance(outcome, str) else asdict(outcome)}
        for source, outcome in outcomes.items()
    ]
    write_text(path, json.dumps({"version": VERSION, "attempt": attempt, "retry_round": retry_round, "items": items}))


def read_receipt(path: Path) -> Receipt:
    content = json.loads(path.read_text(encoding="utf-8"))
    if content.get("version") != VERSION:
        raise UserError(f"{path} was written by another version of avcap. Delete it and run again.")
    items = ((Source(**item["source"]), item["outcome"]) for item in content["items"])
    outcomes = {source: outcome if isinstance(outcome, str) else Source(**outcome) for source, outcome in items}
    return Receipt(outcomes, content.get("attempt"), content.get("retry_round", 0))


def read_receipts(paths: Iterable[Path | str]) -> dict[Source, Fetched]:
    return {source: outcome for path in paths for source, outcome in read_receipt(Path(path)).outcomes.items()}
