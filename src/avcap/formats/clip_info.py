"""Clip metadata (path, URL, span, split and so on), and the files that list clips: tables, id lists and id maps."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from itertools import islice

from avcap.core.clips import Split
from avcap.formats.columns import HEADERS, plain_name
from avcap.formats.documents import Document
from avcap.formats.split_names import SPLIT_NAMES, split_labels
from avcap.formats.tables import Table, content_lines, find_table

MAX_ID_LENGTH = 1024  # fits a 255-byte file name in which every byte is escaped, as in \xe9
_CLOCK = re.compile(
    r"(?:(?:(\d+):(?=[0-5]?\d:))?(\d+):(?=[0-5]?\d(?!\d)))?(\d*\.?\d*(?<=\d)(?:[eE][+-]?\d\d?)?)(?:s|sec)?"
)
_DOTTED_CLOCK = re.compile(r"\d\d\.\d\d\.\d\d\.\d{3}")  # LSMDC's hours.minutes.seconds.milliseconds
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


@dataclass(slots=True)
class ClipInfo:
    path: str = ""
    url: str = ""
    start: float | None = None
    end: float | None = None
    split: Split | None = None
    audio: str = ""
    group: str = ""
    tags: tuple[str, ...] = ()
    source: str = ""  # the id of the video that the clip was cut from
    labels: tuple[tuple[str, str], ...] = ()  # (header, cell) of unknown columns whose cell is a split's name
    listed_in: str = ""  # the captions file that gave `path`
    other_path: str = ""  # a different path that another row gave for the same id


def parse_seconds(text: str, separator: str = ",") -> float | None:
    """Read `83.5`, `83,5`, `1:23.5` or `0:01:23,5` from a table with that separator. Empty text gives None."""
    if not text:
        return None
    if len(text) < 16 and text.isascii() and text.replace(".", "", 1).isdigit():
        return float(text)
    if _DOTTED_CLOCK.fullmatch(text):
        text = text.replace(".", ":", 2)
    if separator != ";" and _THOUSANDS.fullmatch(text):
        raise ValueError(f"the time {text!r} is ambiguous. Write {text.replace(',', '.')} or {text.replace(',', '')}.")
    number = re.sub(r"\s(?=\d{3}(?!\d)|s)", "", text)  # a space may be a thousands separator
    if "," in text and "." in text:  # the first of the two is the thousands separator
        number = number.replace(min(",.", key=text.index), "")
    match = _CLOCK.fullmatch(number.replace(",", ".")) if len(text) < 40 else None
    if not match:
        raise ValueError(f"{text[:40]!r} is not a time. Write seconds (83.5), or minutes and seconds (1:23.5).")
    hours, minutes, seconds = (float(part or 0) for part in match.groups())
    return round(hours * 3600 + minutes * 60 + seconds, 6)


def parse_span(start: str, end: str, separator: str = ",") -> tuple[float | None, float | None]:
    return parse_seconds(start, separator), parse_seconds(end, separator)


def check_id(clip_id: str) -> str:
    if not clip_id:
        raise ValueError("the id is empty.")
    if clip_id == "#NAME?":
        raise ValueError("a spreadsheet took this id for a formula (#NAME?). Import the id column as text.")
    if len(clip_id) > MAX_ID_LENGTH or "\n" in clip_id:
        raise ValueError(f"the id {clip_id[:40]!r}... is not one line of at most {MAX_ID_LENGTH} characters.")
    return clip_id


def parse_clip_info(cells: Mapping[str, str], separator: str = ",") -> ClipInfo:
    """Parse one row, keyed by standard column. Raises ValueError, so that the caller can add the file and line."""
    cell = cells.get
    start, end = parse_span(cell("start", ""), cell("end", ""), separator)
    if end is not None and end <= (start or 0):
        raise ValueError(f"the clip ends at {end:g} s, which is not after its start at {start or 0:g} s.")
    split = SPLIT_NAMES.get(cell("split", "").lower())
    if cell("split") and not split:
        raise ValueError(f"the split {cells['split']!r} is not train, val or test.")
    tags = tuple(re.findall(r"[^\s,;|\[\]'\"]+", cells["tags"])) if "tags" in cells else ()
    path, url, audio, group = cell("path", ""), cell("url", ""), cell("audio", ""), cell("group", "")
    return ClipInfo(path, url, start, end, split, audio, group, tags, cell("source", ""))


def read_clips_table(document: Document, known_ids: Container[str] = ()) -> dict[str, ClipInfo]:
    """Read a table with one row for each clip. `known_ids` keep ids from being skipped as title lines."""
    table = _find_table_of_ids(document, other_columns=1) or _find_table_of_ids(document)
    if table is None or _has_ids_above(table, known_ids):
        raise document.error(1, "found no header with an 'id' column, such as 'id,path,split'.")
    columns = document.columns.find(table.names, id_header="id")  # next to `id`, `video_id` means the source video
    others = table.other_columns([position for column, position in columns.items() if column != "spans"])
    rows: dict[str, ClipInfo] = {}
    for line, cells in table.rows(free_text=[columns.get("tags", -1), columns.get("caption", -1)]):
        try:
            clip_id = check_id(cells[columns["id"]])
            info = parse_clip_info({column: cells[position] for column, position in columns.items()}, table.separator)
        except ValueError as error:
            raise document.error(line, str(error)) from error
        if others:
            info.labels = split_labels((name, cells[position]) for name, position in others.items())
        if earlier := rows.get(clip_id):
            if earlier.split != info.split:
                raise document.error(line, f"clip {clip_id!r} is in two splits, {earlier.split} and {info.split}.")
            raise document.error(line, f"the id {clip_id!r} is repeated. Give each clip one row.")
        rows[clip_id] = info
    return rows


def _find_table_of_ids(document: Document, other_columns: int = 0) -> Table | None:
    """The first table with an id column, and at least that many other standard columns."""

    def is_header(names: list[str]) -> bool:
        columns = document.columns.find(names)
        return "id" in columns and len(set(columns.values())) > other_columns

    return find_table(document, is_header)


def _has_ids_above(table: Table, known_ids: Container[str]) -> bool:
    """If so, the supposed header is really a clip whose id is a word such as `video`."""
    above = islice(table.document.lines(), table.header_line - 1)
    return any(_bare(line) in known_ids for line in above)


def _bare(line: str) -> str:
    return line.strip().strip(',;"')


def read_ids(document: Document, known_ids: Container[str]) -> list[str]:
    """Read one id per line, or a table's id column. A line in `known_ids` is never skipped as a header or title."""
    lines = {number: _bare(line) for number, line in content_lines(document)}
    table = _find_table_of_ids(document)
    if table and lines.get(table.header_line, "") not in known_ids and not _has_ids_above(table, known_ids):
        position = document.columns.find(table.names)["id"]
        names = [cells[position] for _, cells in table.rows() if cells[position]]
    else:
        names = list(lines.values())
    return [name for name in names if plain_name(name) not in HEADERS["id"] or name in known_ids]


def read_id_map(document: Document) -> dict[str, str]:
    """Read `id alias` lines, such as MSVD's mapping to vid1, vid2 and so on. Returns alias -> id."""
    ids: dict[str, str] = {}
    for number, line in content_lines(document):
        pair = re.findall(r'[^\s,;|"]+', line)
        if len(pair) != 2:
            raise document.error(number, "expected an id and its other name, such as '-4wsuPCjDBc_5_15 vid1'.")
        clip_id, other = reversed(pair) if re.fullmatch(r"vid\d+", pair[0]) else pair
        if ids.setdefault(other, clip_id) != clip_id:
            raise document.error(number, f"{other!r} stands for both {ids[other]!r} and {clip_id!r}.")
    return ids
