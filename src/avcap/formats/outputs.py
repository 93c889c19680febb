"""Reading and writing system outputs: one caption or one n-best list for each clip.

avcap writes JSON Lines. It also reads COCO's results JSON, a JSON map from id to caption, and tables.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from io import TextIOWrapper
from pathlib import Path
from typing import Any, NamedTuple

from avcap.core.atomic import atomic_path
from avcap.core.errors import UserError
from avcap.formats.annotations import WHOLE, Span, span_id
from avcap.formats.clip_info import parse_span
from avcap.formats.columns import HEADERS, Columns, plain_name
from avcap.formats.documents import Document, is_plain_text, read_document, without_repeats
from avcap.formats.output_fields import caption_field, id_field, with_usual_names
from avcap.formats.tables import Table, find_table

_FORMS = '{"id": ..., "caption": ...} or {"id": ..., "hypotheses": [{"caption": ..., "logprob": ...}]}'
_RECORD_LINE = re.compile(r'\{.*"(?:(?:image_|video_|clip_)?id|caption|hypotheses)"\s*:', re.IGNORECASE)
_KEY = re.compile(r'"([^"]*)"\s*:')
_NO_TEXT = re.compile(r"true|false|yes|no|[\W\dTZ]*", re.IGNORECASE)  # a flag, a number or a date
_NOT_CAPTIONS = {name for column in ("id", "path", "url", "audio", "tags") for name in HEADERS[column]}


class Hypothesis(NamedTuple):
    caption: str
    logprob: float


def caption_lines(captions: Iterable[tuple[str, str]]) -> bytes:
    return b"".join(_line({"id": clip, "caption": caption}) for clip, caption in captions)


def write_captions(path: Path, captions: Iterable[tuple[str, str]]) -> None:
    _write_lines(path, [caption_lines(captions)])


def write_nbest(path: Path, lists: Iterable[tuple[str, list[Hypothesis]]]) -> None:
    def entries(hypotheses: list[Hypothesis]) -> list[dict[str, Any]]:
        return [{"caption": caption, "logprob": float(logprob)} for caption, logprob in hypotheses]

    _write_lines(path, (_line({"id": clip, "hypotheses": entries(hypotheses)}) for clip, hypotheses in lists))


def read_output(path: Path) -> dict[str, str]:
    """Each clip's caption, which for an n-best list is the first hypothesis."""
    return {clip: hypotheses[0].caption for clip, hypotheses in NbestFile(path).items()}


class NbestFile(Mapping[str, list[Hypothesis]]):
    """Clip id -> hypotheses (never empty). JSON Lines are indexed by offset and parsed on access, to save memory."""

    def __init__(self, path: Path, columns: Columns | None = None) -> None:
        self.path, self._columns = path, columns or Columns()
        self.has_image_ids = False
        self.other_text: dict[str, None] = {}  # an ordered set of the unused fields that hold sentences
        entries: list[tuple[str, Span, int | list[Hypothesis]]] = []  # the last is a byte offset, if not yet parsed
        try:
            for record, offset in _records(path, self._columns):
                entries.append((record.clip, record.span, record.hypotheses if offset is None else offset))
                self.has_image_ids |= record.id_field == "image_id"
                self.other_text |= dict.fromkeys(record.other_text)
        except OSError as error:
            raise UserError(f"Cannot read {path}: {error.strerror or error}.") from error
        except UnicodeError as error:
            raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
        counts = Counter(clip for clip, _, _ in entries)  # a video with several rows is one clip for each span
        named = [(span_id(clip, span) if counts[clip] > 1 else clip, entry) for clip, span, entry in entries]
        self._entries = without_repeats(named, path)

    def __getitem__(self, clip: str) -> list[Hypothesis]:
        entry = self._entries[clip]
        if not isinstance(entry, int):
            return entry
        return _parse(json.loads(_content(next(_lines(self.path, entry)))), str(self.path), self._columns).hypotheses

    def __contains__(self, clip: object) -> bool:
        return clip in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


class _Record(NamedTuple):
    clip: str
    hypotheses: list[Hypothesis]
    id_field: str
    other_text: list[str]
    span: Span


def _line(record: dict[str, Any]) -> bytes:
    # UTF-8 cannot encode a lone surrogate. backslashreplace writes it as \udXXX, which is valid JSON.
    return (json.dumps(record, ensure_ascii=False) + "\n").encode(errors="backslashreplace")


def _write_lines(path: Path, lines: Iterable[bytes]) -> None:
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        file.writelines(lines)


def _lines(path: Path, offset: int = 0) -> Iterator[str]:
    """Line endings are not translated, so that the lines' encoded lengths add up to byte offsets."""
    with path.open("rb") as file, TextIOWrapper(file, encoding="utf-8", newline="") as text:
        file.seek(offset)
        yield from text


def _content(line: str) -> str:
    return line.removeprefix("\ufeff").strip()


def _records(path: Path, columns: Columns) -> Iterator[tuple[_Record, int | None]]:
    if is_plain_text(path):
        first = next(filter(None, map(_content, _lines(path))), "")
        has_named_key = first.startswith("{") and columns.named_in(list(map(plain_name, _KEY.findall(first))))
        if not first or _RECORD_LINE.match(first) or has_named_key:
            return _index_lines(path, columns)
    return _read_whole(read_document(path, columns=columns))


def _index_lines(path: Path, columns: Columns) -> Iterator[tuple[_Record, int]]:
    offset = 0
    for number, line in enumerate(_lines(path), start=1):
        if text := _content(line):
            where = f"{path}, line {number}"
            yield _parse(_decode(text, where), where, columns), offset
        offset += len(line.encode())


def _read_whole(document: Document) -> Iterator[tuple[_Record, None]]:
    if document.text.lstrip().startswith(("[", "{")):
        hook = partial(without_repeats, source=document.name)
        content = _decode(document.text, document.name, object_pairs_hook=hook)
        if isinstance(content, dict):
            is_record = "caption" in content or "hypotheses" in content
            content = [content] if is_record else [{"id": clip, "caption": text} for clip, text in content.items()]
        for number, record in enumerate(content, start=1):
            yield _parse(record, f"{document.name}, entry {number}", document.columns), None
    elif table := find_table(document, lambda names: _is_header(with_usual_names(names, document.columns))):
        table = replace(table, names=with_usual_names(table.names, document.columns))
        yield from ((record, None) for record in _read_table(table))
    else:
        raise UserError(
            f"{document.name} must be CSV with the header 'id,caption', or JSON Lines of {_FORMS}. "
            "Name other columns with --columns."
        )


def _is_header(names: list[str]) -> bool:
    return "id" in Columns().find(names) and any(caption_field((name,)) for name in names)


def _read_table(table: Table) -> Iterator[_Record]:
    texts = [at for at, name in enumerate(table.names) if caption_field((name,))]
    rows = list(table.rows(free_text=texts if len(texts) == 1 else ()))
    # A header such as `generated` may stand above dates or flags, so look at the cells too.
    has_words = [at for at in texts if _has_words([cells[at] for _, cells in rows])] or texts
    names = [table.names[at] for at in has_words]
    try:
        chosen = str(caption_field(tuple(names)))
        if names.count(chosen) > 1:
            raise ValueError(f"two columns are named {chosen!r}.")
    except ValueError as error:
        raise table.document.error(table.header_line, str(error)) from error
    positions = Columns().find(table.names)
    clip_at, caption_at = positions["id"], has_words[names.index(chosen)]
    others = table.other_columns([clip_at, caption_at])
    for line, cells in rows:
        record = _parse({"id": cells[clip_at], "caption": cells[caption_at]}, f"{table.document.name}, line {line}")
        yield record._replace(
            span=_span({column: cells[at] for column, at in positions.items()}, table.separator),
            id_field="image_id" if table.names[clip_at] == "imageid" else "id",
            other_text=_sentence_fields({name: cells[at] for name, at in others.items()}),
        )


def _span(fields: Mapping[str, Any], separator: str = ",") -> Span:
    """Times only tell a video's rows apart, so unreadable ones are not an error."""
    if fields.get("end") is not None:
        with suppress(ValueError):
            return parse_span(str(fields.get("start") or 0), str(fields["end"]), separator)
    return WHOLE


def _has_words(cells: list[str]) -> bool:
    """Whether a column could hold captions. An empty one could, since a system may have output nothing."""
    return not any(cells) or not all(map(_NO_TEXT.fullmatch, cells))


def _sentence_fields(fields: Mapping[str, Any]) -> list[str]:
    found = (name for name, value in fields.items() if isinstance(value, str) and " " in value)
    return [name for name in found if plain_name(name) not in _NOT_CAPTIONS]


def _decode(text: str, where: str, **options: Any) -> Any:
    try:
        return json.loads(text, **options)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{where} is not valid JSON: {error}.") from error


def _is_flag_or_number(value: Any) -> bool:
    """NaN does not count, because pandas writes it for an empty caption."""
    return isinstance(value, int) or (isinstance(value, float) and not math.isnan(value))


def _parse(record: Any, where: str, columns: Columns | None = None) -> _Record:
    if columns and columns.named and isinstance(record, dict):
        record = dict(zip(with_usual_names(list(record), columns), record.values(), strict=True))
    fields = {key.lower(): value for key, value in record.items()} if isinstance(record, dict) else {}
    try:
        texts = () if "hypotheses" in fields else tuple(key for key in fields if not _is_flag_or_number(fields[key]))
        text_field = caption_field(texts)
    except ValueError as error:
        raise UserError(f"{where}: {error}") from error
    try:
        clip = fields.pop(name := id_field(fields) or "id")
        entries = [{"caption": fields.pop(text_field), "logprob": 0}] if text_field else fields["hypotheses"]
        hypotheses = [Hypothesis(entry["caption"] or "", float(entry["logprob"])) for entry in entries]
    except (KeyError, OverflowError, TypeError, ValueError) as error:
        raise UserError(f"{where} is not of the form {_FORMS}.") from error
    if isinstance(clip, float) and clip.is_integer():  # pandas may export the id 7 as 7.0
        clip = int(clip)
    if not isinstance(clip, str | int) or not (clip := str(clip).strip()):
        raise UserError(f"{where}: the id must be text or a whole number.")
    for caption, logprob in hypotheses:
        if not isinstance(caption, str):
            raise UserError(f"{where}: a caption of {clip!r} is not text.")
        if not logprob < math.inf:
            raise UserError(f"{where}: a log-probability of {clip!r} is {logprob}.")
    return _Record(clip, hypotheses or [Hypothesis("", 0.0)], name, _sentence_fields(fields), _span(fields))
