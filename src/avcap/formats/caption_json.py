"""Captions in JSON: lists or lines of records, a map from id to captions, and the nested files of public data sets."""

import json
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

from avcap.core.errors import UserError
from avcap.formats.annotations import Annotations
from avcap.formats.caption_rows import RowReader, as_text, caption_texts
from avcap.formats.columns import Columns, plain_name
from avcap.formats.documents import Document, without_repeats
from avcap.formats.tables import content_lines

JsonObject = dict[str, Any]


def parse_json_captions(document: Document) -> Annotations:
    found, columns = Annotations(), document.columns
    try:
        content = decode_json(document)
        if isinstance(content, list):
            _add_records(found, content, columns)
        elif "sentences" in content and "timestamps" not in content:  # MSR-VTT
            _add_records(found, ({**video, "caption": ""} for video in content.get("videos", [])), columns)
            _add_records(found, content["sentences"], columns)
        elif "annotations" in content:  # COCO
            found.other_names = _image_names(content.get("images", []))
            _add_records(found, content["annotations"], columns)
        elif _is_record(content, columns):
            _add_records(found, [content], columns)
        elif isinstance(content.get("database"), dict):
            _add_records(found, _youcook_records(content["database"]), columns)
        else:
            _add_map(found, content, columns)
    except ValueError as error:
        raise UserError(f"{document.name}: {error}") from error
    except (AttributeError, KeyError, TypeError, RecursionError) as error:
        raise UserError(
            f"{document.name} is JSON, but in none of these layouts: COCO, a public data set's, a map from id to "
            "captions, or records with 'id' and 'caption'. Name other keys with dataset.columns or --columns."
        ) from error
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


def _is_record(content: JsonObject, columns: Columns) -> bool:
    return {"id", "caption"} <= columns.find(list(map(plain_name, content))).keys()


def _add_records(found: Annotations, records: Iterable[JsonObject], columns: Columns) -> None:
    readers: dict[tuple[str, ...], RowReader] = {}
    for number, record in enumerate(records, start=1):
        if (keys := tuple(record)) not in readers:
            readers[keys] = RowReader(found, list(map(plain_name, keys)), columns)
            if not readers[keys].caption_positions:
                raise KeyError("caption")
        try:
            readers[keys].add(tuple(record.values()))
        except ValueError as error:
            raise ValueError(f"in record {number}, {error}") from error


def _add_map(found: Annotations, content: JsonObject, columns: Columns) -> None:
    """Each id maps to its captions or, as in ActivityNet Captions, to a record of `timestamps` and `sentences`."""
    records = {
        clip_id: value
        for clip_id, value in content.items()
        if isinstance(value, dict) and (columns.named or "timestamps" in value)
    }
    _add_records(found, (record | {"clip_id": clip_id} for clip_id, record in records.items()), columns)
    for clip_id, value in content.items():
        for caption in () if clip_id in records else caption_texts(value):
            found.add_caption(clip_id, caption)


def _youcook_records(videos: dict[str, JsonObject]) -> Iterator[JsonObject]:
    """One record for each step of each recipe. The test videos' steps have no sentence."""
    for video_id, video in videos.items():
        shared = {key: value for key, value in video.items() if key != "annotations"}
        for step in video["annotations"]:
            yield {"recipe_type": "", "sentence": ""} | shared | step | {"clip_id": video_id}


def _image_names(images: Iterable[JsonObject]) -> dict[str, str]:
    """Map COCO's image ids to file stems, which are the ids of clips in a folder. Empty if the stems are not unique."""
    names = {as_text(image["id"]): PurePosixPath(image["file_name"]).stem for image in images if image.get("file_name")}
    return names if len(set(names.values())) == len(names) else {}
