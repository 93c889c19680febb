"""Collections of captions that need no ids: a sentence on each line, a column of them, or a JSON list.

Whatever `read_captions` reads is a collection too. There, the captions of one id are a group.
"""

import re

from avcap.core.errors import UserError
from avcap.formats.annotations import Annotations
from avcap.formats.caption_json import decode_json, known_keys
from avcap.formats.captions import JSON_START, caption_columns, parse_annotations
from avcap.formats.documents import Document
from avcap.formats.tables import content_lines, find_columns, find_table, plain_name

# Unlike a sentence's first word, an id holds a digit or comes before a tab.
_BEGINS_WITH_ID = re.compile(r'[^\t]*\t|"?[^\s,;|]*\d[^\s,;|]*([\s,;|]|$)')
MOST_TITLE_LINES = 5  # further down, a line such as "a slide, text" is a sentence and no header


def parse_texts(document: Document) -> dict[str, list[str]]:
    """The groups of captions. A lone sentence is a group whose id is its place in the file."""
    sentences = _lone_sentences(document)
    found = parse_annotations(document) if sentences is None else Annotations()
    for number, sentence in sentences or ():
        try:
            found.add_caption(f"line {number}", sentence if re.search(r"\w", sentence) else "")  # not a rule or a fence
        except ValueError as error:
            raise document.error(number, str(error)) from error
    if not found.captions:
        raise UserError(f"{document.name} holds no captions.")
    return {name: [" ".join(text.split()) for text in texts] for name, texts in found.captions.items()}


def _lone_sentences(document: Document) -> list[tuple[int, str]] | None:
    """None if the file has ids."""
    if JSON_START.match(document.text):
        return _json_sentences(document)
    if table := find_table(document, lambda names: bool(caption_columns(names))):
        if "id" in find_columns(table.names):
            return None
        if table.header_line <= MOST_TITLE_LINES + 1:
            columns = caption_columns(table.names)
            found = ((line, cells[at], at) for line, cells in table.rows(free_text=columns) for at in columns)
            # Files that were joined end to end have a header each.
            return [(line, text) for line, text, at in found if len(text) > 20 or plain_name(text) != table.names[at]]
    lines = content_lines(document)
    return None if 2 * sum(bool(_BEGINS_WITH_ID.match(line)) for _, line in lines) > len(lines) else lines


def _json_sentences(document: Document) -> list[tuple[int, str]] | None:
    """Of a list, or of lines, that hold strings or records with no id."""
    content = decode_json(document)
    if not isinstance(content, list) or any(
        isinstance(item, dict) and "id" in known_keys(tuple(item)) for item in content
    ):
        return None
    found = [item.get(known_keys(tuple(item)).get("caption")) if isinstance(item, dict) else item for item in content]
    sentences = [(number, text) for number, text in enumerate(found, start=1) if isinstance(text, str)]
    if len(sentences) < len(found):
        raise UserError(f"{document.name} is a list of both sentences and other things.")
    return sentences
