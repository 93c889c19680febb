"""Reading CSV as people and spreadsheets save it: with any separator or header case, title lines and empty rows."""

import csv
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from avcap.formats.columns import HEADERS, plain_name
from avcap.formats.documents import Document
from avcap.formats.spreadsheet import ESCAPED_FORMULA, unescape_formula

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 100
MAX_HEADER_LENGTH = 20_000
Rows = Iterator[tuple[int, list[str]]]  # each row's line number and cells

csv.field_size_limit(max(csv.field_size_limit(), 10_000_000))  # a cell may hold a film's transcript, or a long list


@dataclass(frozen=True)
class Table:
    document: Document
    separator: str
    names: list[str]  # the header's cells, as plain names
    header_line: int  # 0 if there is no header
    spaced: bool = False  # a space follows each separator

    def rows(self, free_text: Collection[int] = ()) -> Rows:
        """Yield (line number, cells) for each non-empty row. Cells are stripped, and padded to the header's width.

        If the last column's position is in `free_text`, its cells may contain unquoted separators.
        """
        width = len(self.names)
        hint = self.names[-1][:2]  # a cheap first test for a repeated header
        has_escapes = bool(ESCAPED_FORMULA.search(self.document.text))
        for line, cells in self._records():
            if len(cells) != width:
                cells = self._fit(line, cells, width - 1 in free_text)
            cells = list(map(str.strip, map(unescape_formula, cells) if has_escapes else cells))
            if any(cells) and not (cells[-1][:2].lower() == hint and self._repeats_header(cells)):
                yield line, cells

    def _records(self) -> Rows:
        """Parse CSV. Scripts that write tabs or bars seldom quote, so there a badly quoted line is split literally."""
        source, quotes_are_optional = islice(self.document.lines(), self.header_line, None), self.separator in "\t|"
        line = self.header_line + 1
        taken: list[str] = []  # the lines of the record that is being read
        put_back: deque[str] = deque()  # lines that a stray quote swallowed, which must be parsed again

        def lines() -> Iterator[str]:
            while text := put_back.popleft() if put_back else next(source, ""):
                taken.append(text)
                yield text

        while True:
            try:
                for cells in csv.reader(lines(), delimiter=self.separator, skipinitialspace=self.spaced, strict=True):
                    if len(taken) > 1 and quotes_are_optional and any(map(self._holds_rows, cells)):
                        break
                    yield line, cells
                    line += len(taken)
                    taken.clear()
                else:
                    return
            except csv.Error as error:
                if not quotes_are_optional:
                    fix = 'Put the whole cell in quotes, and write each quote inside it as "".'
                    raise self.document.error(line, f"a quote is out of place. {fix}") from error
            yield line, taken[0].rstrip("\n").split(self.separator)
            line += 1
            put_back.extendleft(reversed(taken[1:]))
            taken.clear()

    def _holds_rows(self, cell: str) -> bool:
        """Whether a quoted cell looks like several rows: it has line breaks, and words on both sides of a separator."""
        rows = (line.split(self.separator) for line in cell.split("\n"))
        return "\n" in cell and any(sum(bool(re.search(r"\w", part)) for part in row) > 1 for row in rows)

    def other_columns(self, known: Collection[int]) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names) if position not in known}

    def _repeats_header(self, cells: list[str]) -> bool:
        """Concatenated files repeat the header."""
        return len(cells) > 1 and len(cells[-1]) < 20 and list(map(plain_name, cells)) == self.names

    def _fit(self, line: int, cells: list[str], ends_in_text: bool) -> list[str]:
        width = len(self.names)
        while len(cells) > width and not cells[-1].strip():
            cells.pop()
        if len(cells) <= width:
            return cells + [""] * (width - len(cells))
        if ends_in_text:
            return [*cells[: width - 1], (self.separator + " " * self.spaced).join(cells[width - 1 :])]
        problem = f"{len(cells)} cells under {width} headers. Put cells that hold {self.separator!r} in quotes."
        raise self.document.error(line, problem)


def find_table(document: Document, is_header: Callable[[list[str]], bool]) -> Table | None:
    """The table under the first line whose plain names satisfy `is_header`, if there is one."""
    for number, line in enumerate(islice(document.lines(), MAX_TITLE_LINES), start=1):
        header = line[:MAX_HEADER_LENGTH]
        separator = max(SEPARATORS, key=header.count)
        names = [
            plain_name(cell) for cell in next(csv.reader([header], delimiter=separator, skipinitialspace=True), [])
        ]
        if is_header(names):
            for position in document.columns.find(names).values():
                if names.count(names[position]) > 1 and names[position] not in (*HEADERS["caption"], *HEADERS["spans"]):
                    raise document.error(number, f"two columns are named {names[position]!r}.")
            return Table(document, separator, names, number, spaced=f"{separator} " in header)
    return None


def content_lines(document: Document) -> list[tuple[int, str]]:
    """(line number, line) for each line that is neither empty nor a # comment."""
    lines = enumerate((line.strip() for line in document.text.split("\n")), start=1)
    return [(number, line) for number, line in lines if line.strip(SEPARATORS) and not line.startswith("#")]
