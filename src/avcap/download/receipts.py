"""Receipts: for each source in an archive or at a URL, its local copy or why there is none."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from avcap.core.atomic import write_text
from avcap.core.clips import Source
from avcap.core.errors import UserError

VERSION = 1
Fetched = Source | str  # a local file with the span that still applies, or the reason why it is gone


class Receipt(NamedTuple):
    outcomes: dict[Source, Fetched]
    attempt: str | None  # these two decide when lost clips are asked for again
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
    outcomes = {Source(**item["source"]): _outcome(item["outcome"]) for item in content["items"]}
    return Receipt(outcomes, content.get("attempt"), content.get("retry_round", 0))


def read_receipts(paths: Iterable[Path | str]) -> dict[Source, Fetched]:
    return {source: outcome for path in paths for source, outcome in read_receipt(Path(path)).outcomes.items()}


def _outcome(stored: Any) -> Fetched:
    return stored if isinstance(stored, str) else Source(**stored)
