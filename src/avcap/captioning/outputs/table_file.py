"""A table of captions as the user last saved it. It is written back with their columns, titles and separator."""

import json
from codecs import BOM_UTF8
from dataclasses import dataclass
from itertools import islice
from typing import Any

from avcap.captioning.files import Caption
from avcap.formats.documents import Document
from avcap.formats.spreadsheet import csv_text
from avcap.formats.tables import find_table

Cells = dict[str, Any]  # by the name of one of Caption's fields, or else by the user's own key or column number


@dataclass
class TableFile:
    rows: list[Cells]
    columns: list[str] | None = None  # None for JSON Lines, whose rows have keys of their own
    heading: str = ""  # the header, and any titles above it
    separator: str = ","

    def encoded(self, like: bytes = b"") -> bytes:
        """With the byte-order mark and the line ends of the earlier file, whose first bytes are `like`."""
        if self.columns is None:
            text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in self.rows)
        else:
            text = self.heading + csv_text(self.columns, self.rows, header=False, separator=self.separator)
        if b"\r\n" in like:
            text = text.replace("\n", "\r\n")
        return BOM_UTF8 * like.startswith(BOM_UTF8) + text.encode(errors="backslashreplace")


def parse_table(document: Document, form: str) -> TableFile:
    return _parse_csv(document) if form == "csv" else _parse_json_lines(document)


def _parse_csv(document: Document) -> TableFile:
    table = find_table(document, lambda names: {"id", "caption"} <= document.columns.find(names).keys())
    if table is None:
        raise document.error(1, "found no header with 'id' and 'caption'.")
    places = {name: at for at, name in enumerate(table.names)} | document.columns.find(table.names, id_header="id")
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
