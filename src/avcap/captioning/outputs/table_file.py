"""A table of captions as the user last saved it. It is written back with their columns, titles and separator."""

import csv
import io
import json
from codecs import BOM_UTF8
from dataclasses import dataclass
from itertools import islice
from typing import Any

from avcap.captioning.files import Caption
from avcap.formats.documents import Document
from avcap.formats.tables import find_columns, find_table

Row = dict[str, Any]  # by the name of one of Caption's fields, or else by the user's own key or column number


@dataclass
class TableFile:
    rows: list[Row]
    columns: list[str] | None = None  # None for JSON Lines, whose rows have keys of their own
    heading: str = ""  # the header, and any titles above it
    separator: str = ","

    def encoded(self, like: bytes = b"") -> bytes:
        """With the byte-order mark and the line ends of the earlier file, whose first bytes are `like`."""
        text = io.StringIO(newline="\r\n" if b"\r\n" in like else "\n")
        if self.columns is None:
            text.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in self.rows)
        else:
            text.write(self.heading)
            writer = csv.writer(text, delimiter=self.separator, lineterminator="\n")
            writer.writerows([row.get(column, "") for column in self.columns] for row in self.rows)
        return BOM_UTF8 * like.startswith(BOM_UTF8) + text.getvalue().encode(errors="backslashreplace")


def parse_table(document: Document, form: str) -> TableFile:
    return _parse_csv(document) if form == "csv" else _parse_json_lines(document)


def _parse_csv(document: Document) -> TableFile:
    table = find_table(document, lambda names: {"id", "caption"} <= find_columns(names).keys())
    if table is None:
        raise document.error(1, "found no header with 'id' and 'caption'.")
    places = {name: at for at, name in enumerate(table.names)} | find_columns(table.names, id_header="id")
    known = {at: name for name, at in places.items() if name in Caption._fields}
    columns = [known.get(at, str(at)) for at in range(len(table.names))]
    heading = "".join(islice(document.lines(), table.header_line)).removesuffix("\n") + "\n"
    rows = [dict(zip(columns, cells, strict=True)) for _, cells in table.rows()]
    return TableFile(rows, columns, heading, table.separator)


def _parse_json_lines(document: Document) -> TableFile:
    rows = []
    for number, line in enumerate(document.lines(), start=1):
        if line.strip():
            try:
                rows.append(json.loads(line))
            except json.JSONDecodeError as error:
                raise document.error(number, f"this is not JSON: {error.msg}.") from error
            if not isinstance(rows[-1], dict):
                raise document.error(number, 'each line must be one object, such as {"id": "a", "caption": "A dog."}.')
    return TableFile(rows)
