"""From one table row or JSON record to a clip's captions, spans and metadata."""

from collections.abc import Sequence
from typing import Any

from avcap.formats.annotations import WHOLE, Annotations, Span, span_id
from avcap.formats.clip_info import parse_clip_info
from avcap.formats.columns import Columns, plain_name
from avcap.formats.list_cells import captions_in, spans_in
from avcap.formats.public_sets import recognise
from avcap.formats.split_names import split_labels

_NOT_METADATA = ("id", "caption", "spans", "prediction")
_HEARD = ("speech", "sounds")  # columns of `avcap caption`, in which "test" or "Train" is not a split


class RowReader:
    """Adds rows that share the plain headers `names` to `found`. `separator` is the table's, or None for JSON."""

    def __init__(self, found: Annotations, names: list[str], columns: Columns, separator: str | None = None) -> None:
        self._found, self._separator, self._public = found, separator, recognise(names)
        positions = columns.find(names)
        self._id_at, self._spans_at = positions["id"], positions.get("spans")
        is_single = separator is None and "caption" in positions
        self.caption_positions = [positions["caption"]] if is_single else columns.find_captions(names)
        self._metadata = {column: at for column, at in positions.items() if column not in _NOT_METADATA}
        known = {self._id_at, *self._metadata.values(), *self.caption_positions}
        self._others = {name: at for at, name in enumerate(names) if at not in known and name not in _HEARD}
        if self._public.name:
            found.public_set = self._public

    def add(self, cells: Sequence[Any]) -> None:
        """Raises ValueError for a bad cell, so that the caller can add the file and line."""
        name = as_text(cells[self._id_at])
        clip_id = self._found.other_names.get(name, name)
        labels: tuple[tuple[str, str], ...] = ()
        for at in self._others.values():
            if isinstance(cells[at], str):  # fast path: in most JSON, the extra fields are all numbers
                labels = split_labels((header, cells[at]) for header, at in self._others.items())
                break
        span = self._add_info(clip_id, cells, labels) if self._metadata or labels or self._public.name else WHOLE
        spans = None if self._spans_at is None else spans_in(cells[self._spans_at])
        for at in self.caption_positions:
            value = cells[at]
            if self._separator and value[:1] == "[":
                value = captions_in(value)
            if spans:
                self._add_timed(clip_id, caption_texts(value), spans)
            elif isinstance(value, str):
                self._found.add_caption(clip_id, value, span)
            else:
                for caption in caption_texts(value):
                    self._found.add_caption(clip_id, caption, span)

    def _add_info(self, clip_id: str, row: Sequence[Any], labels: tuple[tuple[str, str], ...]) -> Span:
        cells = self._public.cells_from_id(clip_id)
        cells |= {column: text for column, at in self._metadata.items() if (text := as_text(row[at]))}
        info = parse_clip_info(cells, self._separator or ",")
        info.labels = labels
        if self._public.clip_seconds and info.end is None:
            if info.start is None:
                raise ValueError(f"{clip_id!r} has no start time.")
            info.end = info.start + self._public.clip_seconds
        if "youtube" in cells:
            for alias in self._public.aliases:
                self._found.add_alias(alias.format(youtube=cells["youtube"], start=int(info.start or 0)), clip_id)
        self._found.add_info(clip_id, info)
        return info.start, info.end

    def _add_timed(self, clip_id: str, captions: list[str], spans: list[Span]) -> None:
        """Either each caption has its own span, or they all share one."""
        if len(spans) == 1:
            spans = spans * len(captions)
        if len(spans) != len(captions):
            raise ValueError(f"{clip_id!r} has {len(captions)} caption(s) for {len(spans)} spans.")
        for caption, (start, end) in zip(captions, spans, strict=True):
            if end is not None and end <= (start or 0):  # ActivityNet's training file has four of these
                self._found.left_out[span_id(clip_id, (start, end))] = "its span does not end after its start"
            else:
                self._found.add_caption(clip_id, caption, (start, end))


def as_text(value: Any) -> str:
    """A JSON value as a cell. A list is a tokenised caption, or tags."""
    if isinstance(value, list):
        return " ".join(value)
    return "" if value is None else str(value).strip()


def caption_texts(value: Any) -> list[str]:
    """The captions in a JSON value: one or a list, each a string, a list of words, or a record with a caption."""
    items = value if isinstance(value, list) else [value]
    return [as_text(_caption_of(item) if isinstance(item, dict) else item) for item in items]


def _caption_of(record: dict[str, Any]) -> Any:
    if "caption" in record:
        return record["caption"]
    return list(record.values())[Columns().find(list(map(plain_name, record)))["caption"]]
