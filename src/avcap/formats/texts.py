"""Reading a text collection for retrieval: one sentence per line, a caption column, or a JSON list. Ids are optional.

Any file that `read_captions` accepts works too. The captions of one id then form a group.
"""

import re
from functools import cache

from avcap.core.errors import UserError
from avcap.formats.annotations import Annotations
from avcap.formats.caption_json import decode_json
from avcap.formats.captions import JSON_START, parse_annotations
from avcap.formats.columns import plain_name
from avcap.formats.documents import Document
from avcap.formats.tables import content_lines, find_table

# A line's first word is taken for an id if it contains a digit or is followed by a tab.
_BEGINS_WITH_ID = re.compile(r'[^\t]*\t|"?[^\s,;|]*\d[^\s,;|]*([\s,;|]|$)')
MAX_LINES_ABOVE_HEADER = 5  # below these, a line such as "a slide, text" is a sentence, not a header


def parse_texts(document: Document) -> dict[str, list[str]]:
    """Group id -> captions. A sentence without an id is a group of its own, named after its line number."""
    sentences = _sentences_without_ids(document)
    found = parse_annotations(document) if sentences is None else Annotations()
    for number, sentence in sentences or ():
        try:
            found.add_caption(f"line {number}", sentence if re.search(r"\w", sentence) else "")  # skip --- and ```
        except ValueError as error:
            raise document.error(number, str(error)) from error
    if not found.captions:
        raise UserError(f"{document.name} holds no captions.")
    return {name: [" ".join(text.split()) for text in texts] for name, texts in found.captions.items()}


def _sentences_without_ids(document: Document) -> list[tuple[int, str]] | None:
    """(line number, sentence) pairs, or None if the file has ids."""
    if JSON_START.match(document.text):
        return _json_sentences(document)
    if table := find_table(document, lambda names: bool(document.columns.find_captions(names))):
        if "id" in document.columns.find(table.names):
            return None
        if table.header_line <= MAX_LINES_ABOVE_HEADER + 1:
            columns = document.columns.find_captions(table.names)
            found = ((line, cells[at], at) for line, cells in table.rows(free_text=columns) for at in columns)
            # Concatenated files repeat the header.
            return [(line, text) for line, text, at in found if len(text) > 20 or plain_name(text) != table.names[at]]
    lines = content_lines(document)
    return None if 2 * sum(bool(_BEGINS_WITH_ID.match(line)) for _, line in lines) > len(lines) else lines


def _json_sentences(document: Document) -> list[tuple[int, str]] | None:
    """The sentences in a JSON list or JSON Lines of strings or records, or None if the records have ids."""
    content = decode_json(document)
    positions = cache(lambda keys: document.columns.find(list(map(plain_name, keys))))
    if not isinstance(content, list) or any(isinstance(x, dict) and "id" in positions(tuple(x)) for x in content):
        return None

    def caption(record: dict[str, object]) -> object:
        return dict(enumerate(record.values())).get(positions(tuple(record)).get("caption", -1))

    found = [caption(item) if isinstance(item, dict) else item for item in content]
    sentences = [(number, text) for number, text in enumerate(found, start=1) if isinstance(text, str)]
    if len(sentences) < len(found):
        raise UserError(f"{document.name} is a list of both sentences and other things.")
    return sentences
