"""Parquet files and Excel workbooks, converted to CSV text so that they go through the same readers as any table.

pandas takes a while to import, so this module is imported only for such a file.
"""

import csv
import io
import json
import warnings
from collections.abc import Iterable
from datetime import timedelta
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from avcap.core.errors import UserError, some

MAX_ROWS = 20_000_000


def parquet_as_csv(path: Path, max_bytes: int) -> str:
    """Binary columns, such as the audio in a data set from the Hugging Face Hub, are not read."""
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            types, metadata = {field.name: str(field.type) for field in file.schema_arrow}, file.metadata
        wanted = [name for name, kind in types.items() if "binary" not in kind]
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        chunks = (group.column(at) for group in groups for at in range(group.num_columns))
        size = sum(chunk.total_uncompressed_size for chunk in chunks if chunk.path_in_schema.split(".")[0] in wanted)
        if size > max_bytes or metadata.num_rows > MAX_ROWS:
            raise _too_large(path, max_bytes)
        # As dictionaries, strings that repeat in millions of rows are not expanded before `_as_csv` can refuse them.
        strings = [name for name in wanted if types[name] in ("string", "large_string")]
        frame = pd.read_parquet(path, columns=wanted, dtype_backend="numpy_nullable", read_dictionary=strings)
    except (pyarrow.ArrowException, OSError) as error:
        raise UserError(f"Cannot read {path} as a Parquet file: {str(error).splitlines()[0]}") from error
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)  # a named index may be the id
    return _as_csv(chain([frame.columns], frame.itertuples(index=False, name=None)), path, max_bytes)


def workbook_as_csv(path: Path, sheet: str | None, max_bytes: int) -> str:
    """Convert `sheet`, or else the only sheet that is not empty."""
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about styles that openpyxl drops
            # Without `dtype` and `na_filter`, pandas would turn the ids 007 and NA into 7 and NaN.
            sheets = pd.read_excel(file, None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    except Exception as error:  # damaged XML can fail the parser in any way
        raise UserError(f"Cannot read {path} as an Excel workbook: {error}.") from error
    filled = [name for name, frame in sheets.items() if not frame.empty]
    if sheet not in sheets and (sheet or len(filled) > 1):
        raise UserError(f"Name one sheet of {path}, as in '{path.name}#SHEET'. It has {some(filled, 10)}.")
    chosen = sheet or next(iter(filled), None)
    return _as_csv(sheets[chosen].itertuples(index=False, name=None), path, max_bytes) if chosen else ""


def _as_csv(rows: Iterable[Iterable[Any]], path: Path, max_bytes: int) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    for row in rows:
        writer.writerow(map(_cell, row))
        if text.tell() > max_bytes:
            raise _too_large(path, max_bytes)
    return text.getvalue()


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, np.ndarray | list | dict):
        return json.dumps(value, ensure_ascii=False, default=_json_value)
    if pd.isna(value):
        return ""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    return str(value).removesuffix(".0")  # pandas stores a column of whole numbers as floats if one is missing


def _json_value(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else str(value)


def _too_large(path: Path, max_bytes: int) -> UserError:
    return UserError(f"{path} is over the limit of {max_bytes:,} bytes of text or {MAX_ROWS:,} rows. Split it up.")
