"""Writing CSV files that are safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from avcap.core.atomic import write_text

_FORMULA = r"\s*[=+@-]"
ESCAPED_FORMULA = re.compile(f"'{_FORMULA}")


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    write_text(path, csv_text(columns, rows))


def csv_text(
    columns: Sequence[str], rows: Iterable[Mapping[str, Any]], header: bool = True, separator: str = ","
) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    if header:
        writer.writerow(columns)
    writer.writerows([_escape_formula(row.get(column, "")) for column in columns] for row in rows)
    return text.getvalue()


def _escape_formula(value: Any) -> Any:
    """Prefix an apostrophe so that text is not run as a formula. Ids such as -4wsuPCjDBc_5_15 are harmless."""
    is_formula = isinstance(value, str) and re.match(_FORMULA, value) and not re.fullmatch(r"-[\w.-]*", value)
    return f"'{value}" if is_formula else value


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that `csv_text` put before a cell."""
    return cell[1:] if ESCAPED_FORMULA.match(cell) else cell
