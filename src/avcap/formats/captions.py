"""Reading captions and references. The layout is detected from the content, never from the file name."""

import re
from collections.abc import Collection
from pathlib import Path

from avcap.core.errors import UserError
from avcap.formats.annotations import WHOLE, Annotations, span_id
from avcap.formats.caption_json import parse_json_captions
from avcap.formats.clip_info import parse_clip_info
from avcap.formats.clip_names import ClipNames
from avcap.formats.documents import Document, read_document
from avcap.formats.split_names import split_labels
from avcap.formats.tables import HEADERS, Table, content_lines, find_columns, find_table

_CAPTION_HEADER = re.compile(rf"({'|'.join(HEADERS['caption'])})\d*")
JSON_START = re.compile(r'\s*((```|//).*\s*)?(\{\s*["}]|\[\s*[\[\]{"])')
_NEEDS_HEADER = "Start the file with the header 'id,caption'."


def read_captions(path: Path, ids: Collection[str] = ()) -> dict[str, list[str]]:
    """Each clip's captions, in file order. If one of `ids` is another name for a clip, it becomes the clip's key."""
    found = parse_annotations(read_document(path))
    captions = captions_by_clip(found, ids)
    given = {clip_id: name for name, clip_id in ClipNames(captions, found.other_names).resolve_all(ids).items()}
    return {given.get(clip_id, clip_id): texts for clip_id, texts in captions.items()}


def captions_by_clip(found: Annotations, ids: Collection[str]) -> dict[str, list[str]]:
    """Captions by video id or, if any of `ids` is a span id (`VIDEO_START_END`), with one info for each span."""
    cut = {video: spans for video, spans in found.spans.items() if len(spans) > 1}
    parts = {span_id(video, span): texts for video, spans in cut.items() for span, texts in spans.items()}
    if not any(name in ids and name not in cut for name in parts):
        return found.captions
    return {clip_id: texts for clip_id, texts in found.captions.items() if clip_id not in cut} | parts


def parse_annotations(document: Document) -> Annotations:
    if JSON_START.match(document.text):
        found = parse_json_captions(document)
    elif table := find_table(document, _is_header):
        found = _from_table(table)
    else:
        found = _without_header(document)
    if not found.captions:
        raise UserError(f"{document.name} holds no captions.")
    return found


def caption_columns(names: list[str]) -> list[int]:
    """The positions of the caption columns: one, or a numbered series such as caption_1, caption_2."""
    kinds = [match[1] if (match := _CAPTION_HEADER.fullmatch(name)) else None for name in names]
    best = next((kind for kind in HEADERS["caption"] if kind in kinds), "")
    return [position for position, kind in enumerate(kinds) if kind == best]


def _is_header(names: list[str]) -> bool:
    return "id" in find_columns(names) and bool(caption_columns(names))


def _from_table(table: Table) -> Annotations:
    found = Annotations()
    columns, texts = find_columns(table.names), caption_columns(table.names)
    # Microsoft's MSVD table identifies a clip by video id, start and end, and has rows in many languages.
    is_msvd = "videoid" in table.names and {"start", "end", "language"} <= columns.keys()
    metadata = {} if is_msvd else {name: at for name, at in columns.items() if name not in ("id", "caption")}
    others = table.other_columns([*columns.values(), *texts])
    for line, cells in table.rows(free_text=texts):
        clip_id = cells[columns["id"]]
        if is_msvd:
            if cells[columns["language"]].lower() != "english":
                continue
            clip_id = f"{clip_id}_{cells[columns['start']]}_{cells[columns['end']]}"
        try:
            span, labels = WHOLE, split_labels((name, cells[at]) for name, at in others.items()) if others else ()
            if metadata or labels:
                info = parse_clip_info({name: cells[at] for name, at in metadata.items()}, table.separator)
                span, info.labels = (info.start, info.end), labels
                found.add_info(clip_id, info)
            for position in texts:
                found.add_caption(clip_id, cells[position], span)
        except ValueError as error:
            raise table.document.error(line, str(error)) from error
    return found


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
