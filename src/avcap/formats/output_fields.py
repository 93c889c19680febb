"""Finding the id field and the caption field in a system's output."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from avcap.core.errors import some
from avcap.formats.columns import HEADERS, Columns, plain_name

_PREDICTED = "pred(?:s|icted|ictions?)?|gen(?:erated|eration)?|hyp(?:othesis)?|candidate"
_TEXT = "caption|text|sentence|description"
_PREDICTION = re.compile(rf"(?:model|system|{_TEXT})?(?:{_PREDICTED})(?:{_TEXT})?\d*")
# In order of preference. "reference" is last, since it is the system's caption only if the file has no other text.
_OTHER_CAPTIONS = (*HEADERS["caption"][:-1], "output", "modeloutput", "response", "reference")
_OUTPUT_COLUMNS = ("id", "caption", "prediction", "start", "end")


@lru_cache(maxsize=64)
def caption_field(fields: tuple[str, ...]) -> str | None:
    """Prefer a field such as `prediction`, next to which `caption` is the reference. Several raise ValueError."""
    names = {plain_name(field): field for field in fields}
    predictions = [field for name, field in names.items() if _PREDICTION.fullmatch(name)]
    if len(predictions) > 1:
        raise ValueError(f"{some(predictions)} all look like a system's captions. Give each system a file of its own.")
    return next(iter(predictions), None) or next((names[name] for name in _OTHER_CAPTIONS if name in names), None)


def id_field(record: Mapping[str, Any]) -> str | None:
    """A numeric `id` is usually a row number, as in COCO's results, so `image_id`, `clip_id` and `video_id` beat it."""
    order = ("clip_id", "video_id", "id") if isinstance(record.get("id"), int) else ("id", "video_id", "clip_id")
    return next((key for key in ("image_id", *order, "videoid") if key in record), None)


def with_usual_names(fields: Sequence[str], columns: Columns) -> list[str]:
    """Rename the fields that the user has named to `id`, `caption` and so on, and their rivals out of the way."""
    if not columns.named:
        return list(fields)
    names = list(map(plain_name, fields))
    named = {position: column for column, position in columns.named_in(names).items() if column in _OUTPUT_COLUMNS}

    def is_rival(name: str) -> bool:
        if _PREDICTION.fullmatch(name):
            return "prediction" in named.values()
        return any(name in HEADERS[column] for column in named.values())

    return [named.get(at) or (f"other {field}" if is_rival(names[at]) else field) for at, field in enumerate(fields)]
