"""Reading captions and references. The layout is detected from the content, never from the file name."""

import re
from collections.abc import Collection
from functools import partial
from itertools import islice
from pathlib import Path

from avcap.core.errors import UserError
from avcap.formats.annotations import Annotations, span_id
from avcap.formats.caption_json import parse_json_captions
from avcap.formats.caption_rows import RowReader
from avcap.formats.clip_names import ClipNames
from avcap.formats.columns import Columns
from avcap.formats.documents import Document, read_document
from avcap.formats.public_sets import LSMDC_HEADERS
from avcap.formats.tables import MAX_TITLE_LINES, Rows, Table, content_lines, find_table

JSON_START = re.compile(r'\s*((```|//).*\s*)?(\{\s*["}]|\[\s*[\[\]{"])')
_LSMDC_TIMES = re.compile(r'([\t,;|]) ?(?:"?\d\d\.\d\d\.\d\d\.\d{3}"? ?\1 ?){4}')
_NEEDS_HEADER = "Start the file with the header 'id,caption', or name its columns with dataset.columns or --columns."


def read_captions(path: Path, ids: Collection[str] = (), columns: Columns | None = None) -> dict[str, list[str]]:
    """Each clip's captions, in file order. If one of `ids` is another name for a clip, it becomes the clip's key."""
    found = parse_annotations(read_document(path, columns=columns))
    captions = captions_by_clip(found, ids)
    given = {clip_id: name for name, clip_id in ClipNames(captions, found.other_names).resolve_all(ids).items()}
    return {given.get(clip_id, clip_id): texts for clip_id, texts in captions.items()}


def captions_by_clip(found: Annotations, ids: Collection[str]) -> dict[str, list[str]]:
    """Captions by video id or, if any of `ids` is a span id (`VIDEO_START_END`), with one info for each span."""
    cut = {
        video: spans
        for video, spans in found.spans.items()
        if len(spans) > 1 or any(span_id(video, span) in ids for span in spans)
    }
    parts = {span_id(video, span): texts for video, spans in cut.items() for span, texts in spans.items()}
    if not any(name in ids and name not in cut for name in parts):
        return found.captions
    return {clip_id: texts for clip_id, texts in found.captions.items() if clip_id not in cut} | parts


def parse_annotations(document: Document) -> Annotations:
    if JSON_START.match(document.text):
        found = parse_json_captions(document)
    elif table := find_table(document, partial(_is_header, document.columns)) or _find_lsmdc_table(document):
        found = _from_table(table)
    else:
        found = _without_header(document)
    if not found.captions:
        raise UserError(f"{document.name} holds no captions.")
    found.other_names |= found.aliases
    return found


def _is_header(columns: Columns, names: list[str]) -> bool:
    return "id" in columns.find(names) and bool(columns.find_captions(names))


def _find_lsmdc_table(document: Document) -> Table | None:
    """LSMDC's files have no header, but four times in a row give them away."""
    for above, line in enumerate(islice(document.lines(), MAX_TITLE_LINES)):
        if times := _LSMDC_TIMES.search(line):
            return Table(document, times[1], list(LSMDC_HEADERS), header_line=above, spaced=" " in times[0])
    return None


def _from_table(table: Table) -> Annotations:
    found, columns, names = Annotations(), table.document.columns, table.names
    positions = columns.find(names)
    captions = columns.find_captions(names)
    # In the files of LSMDC's other tasks, further cells follow the sentence, and are not part of it.
    rows = table.rows(free_text=() if tuple(names) == LSMDC_HEADERS and table.separator == "\t" else captions)
    if "videoid" in names and {"start", "end", "language"} <= positions.keys() and not columns.named_in(names):
        rows, names = _msvd_rows(rows, positions, captions), ["id", *["caption"] * len(captions)]
    reader = RowReader(found, names, columns, table.separator)
    for line, cells in rows:
        try:
            reader.add(cells)
        except ValueError as error:
            raise table.document.error(line, str(error)) from error
        except (KeyError, TypeError) as error:
            raise table.document.error(line, "a list of captions holds something that is not text.") from error
    return found


def _msvd_rows(rows: Rows, positions: dict[str, int], captions: list[int]) -> Rows:
    """Microsoft's MSVD table identifies a clip by video id, start and end, and has rows in many languages."""
    for line, cells in rows:
        if cells[positions["language"]].lower() == "english":
            clip_id = "_".join(cells[positions[column]] for column in ("id", "start", "end"))
            yield line, [clip_id, *(cells[at] for at in captions)]


def _without_header(document: Document) -> Annotations:
    """Parse `id caption` lines. The separator is the tab, comma, semicolon, bar or space that most lines use."""
    lines = content_lines(document)
    sample = [line for _, line in lines[:200]]

    def mostly(pattern: str) -> bool:
        return 2 * sum(bool(re.match(pattern, line)) for line in sample) > len(sample)

    if mostly(r"[^\t]*\t"):
        rows = [(number, line.split("\t")) for number, line in lines]
    elif separator := next((mark for mark in ",;|" if mostly(rf"[^\s,;|]+[{mark}]")), None):
        rows = list(Table(document, separator, ["id", "caption", "more"], header_line=0).rows(free_text=[2]))
    else:
        rows = [(number, line.split(maxsplit=1)) for number, line in lines]
    found = Annotations()
    for number, (clip_id, *captions) in rows:
        try:
            if any(captions[1:]):
                raise ValueError(f"cannot tell which cells are the id and the caption. {_NEEDS_HEADER}")
            found.add_caption(clip_id.strip(), "".join(captions))
        except ValueError as error:
            raise document.error(number, str(error)) from error
    return found
