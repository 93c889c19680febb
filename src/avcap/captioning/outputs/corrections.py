"""Bringing one file's rows up to date without undoing what the user has done to them: a three-way merge."""

from collections.abc import Sequence

from avcap.captioning.outputs.table_file import Cells
from avcap.formats.clip_info import parse_seconds

TIMES = ("start", "end")


def merged(written: Sequence[Cells], current: Sequence[Cells], fresh: Sequence[Cells]) -> list[Cells]:
    """The `current` rows, with each cell that is still as it was `written` replaced by the `fresh` one.

    Rows are matched by their times. One that the user has added or retimed stays, and one they deleted stays away.
    """
    before, after = ({_span(row): row for row in rows} for rows in (written, fresh))
    old_names, new_names = ({name: rows[0][name] for name in ("id", "path")} for rows in (written, fresh))
    rows = []
    for row in current:
        span = _span(row)
        if span in before and span in after:
            rows.append(_updated(row, before[span], after[span]))
        elif span not in before or _texts(row) != _texts(before[span]):
            rows.append(_updated(row, old_names, new_names))
    taken = before.keys() | map(_span, current)
    added = [row for span, row in after.items() if span not in taken]
    return sorted(rows + added, key=_span) if added else rows


def _updated(row: Cells, old: Cells, new: Cells) -> Cells:
    return row | {name: value for name, value in new.items() if row.get(name) == old.get(name)}


def _texts(row: Cells) -> Cells:
    return {name: value for name, value in row.items() if value and name not in TIMES}


def _span(row: Cells) -> tuple[float, ...]:
    """As numbers, since a spreadsheet saves 4.0 as 4, and 4.5 as 4,5 in some countries."""
    try:
        return tuple(parse_seconds(str(row.get(name) or ""), ";") or 0 for name in TIMES)
    except ValueError:
        return (-1, -1)
