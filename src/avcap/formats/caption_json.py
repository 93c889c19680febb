"""Captions in JSON: MSR-VTT's videodatainfo, COCO, a map from id to captions, and lists or lines of records."""

import json
from collections.abc import Iterable
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any

from avcap.core.errors import UserError
from avcap.formats.annotations import WHOLE, Annotations, Span
from avcap.formats.clip_info import ClipInfo, parse_clip_info
from avcap.formats.documents import Document, without_repeats
from avcap.formats.split_names import split_labels
from avcap.formats.tables import content_lines, find_columns, plain_name


def parse_json_captions(document: Document) -> Annotations:
    found = Annotations()
    try:
        content = decode_json(document)
        if isinstance(content, list):
            _add_records(found, content)
        elif "sentences" in content:
            for video in content.get("videos", []):
                _add_info(found, _text(video[known_keys(tuple(video))["id"]]), video)
            _add_records(found, content["sentences"])
        elif "annotations" in content:
            found.other_names = _image_names(content.get("images", []))
            _add_records(found, content["annotations"])
        elif {"id", "caption"} <= known_keys(tuple(content)).keys():
            _add_records(found, [content])
        else:
            for clip_id, captions in content.items():
                _add_captions(found, clip_id, captions)
    except ValueError as error:
        raise UserError(f"{document.name}: {error}") from error
    except (AttributeError, KeyError, TypeError, RecursionError) as error:
        layouts = "COCO, MSR-VTT, a map from id to captions, or records with 'id' and 'caption'"
        raise UserError(f"{document.name} is JSON, but in none of these layouts: {layouts}.") from error
    return found


def decode_json(document: Document) -> Any:
    """Decode JSON or JSON Lines, which gives a list of records."""
    lines_before, decoder = 0, json.JSONDecoder(object_pairs_hook=lambda pairs: without_repeats(pairs, document.name))
    try:
        try:
            return decoder.decode(document.text)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
        records = []
        for number, line in content_lines(document):
            lines_before = number - 1
            records.append(decoder.decode(line))
        return records
    except json.JSONDecodeError as error:
        raise document.error(lines_before + error.lineno, f"not valid JSON ({error.msg}).") from error


@lru_cache(maxsize=64)
def known_keys(keys: tuple[str, ...]) -> dict[str, str]:
    """Map each standard column, such as "id", to the record's own key for it, such as "video_id"."""
    return {column: keys[position] for column, position in find_columns(list(map(plain_name, keys))).items()}


def _text(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(value)
    return "" if value is None else str(value).strip()


def _add_captions(found: Annotations, clip_id: str, captions: Any, span: Span = WHOLE) -> None:
    for caption in captions if isinstance(captions, list) else [captions]:
        text = caption[known_keys(tuple(caption))["caption"]] if isinstance(caption, dict) else caption
        found.add_caption(clip_id, _text(text), span)  # a nested list is a tokenised caption


def _add_records(found: Annotations, records: Iterable[dict[str, Any]]) -> None:
    for record in records:
        keys = known_keys(tuple(record))
        name = _text(record[keys["id"]])
        clip_id = found.other_names.get(name, name)
        span = WHOLE
        if len(keys) > 2 or _labels(record):
            info = _add_info(found, clip_id, record)
            span = info.start, info.end
        _add_captions(found, clip_id, record[keys["caption"]], span)


@lru_cache(maxsize=64)
def _other_keys(keys: tuple[str, ...]) -> list[str]:
    return [key for key in keys if key not in known_keys(keys).values()]


def _labels(record: dict[str, Any]) -> tuple[tuple[str, str], ...]:
    for key in (keys := _other_keys(tuple(record))):
        if isinstance(record[key], str):  # fast path: most records' extra fields are all numbers
            return split_labels((key, record[key]) for key in keys)
    return ()


def _add_info(found: Annotations, clip_id: str, record: dict[str, Any]) -> ClipInfo:
    cells = {column: _text(record[key]) for column, key in known_keys(tuple(record)).items() if column != "caption"}
    try:
        info = parse_clip_info(cells)
        info.labels = _labels(record)
        found.add_info(clip_id, info)
    except ValueError as error:
        raise ValueError(f"at {clip_id!r}, {error}") from error
    return info


def _image_names(images: Iterable[dict[str, Any]]) -> dict[str, str]:
    """Map COCO's image ids to file stems, which are the ids of clips in a folder. Empty if the stems are not unique."""
    names = {_text(image["id"]): PurePosixPath(image["file_name"]).stem for image in images if image.get("file_name")}
    return names if len(set(names.values())) == len(names) else {}
