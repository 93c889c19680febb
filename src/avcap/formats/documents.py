"""Loading an annotation file as text, within size limits. It may be zipped, a Parquet file or an Excel workbook."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import TypeVar
from zipfile import BadZipFile, ZipFile, ZipInfo

from avcap.core.errors import UserError, some
from avcap.formats.columns import Columns

_Value = TypeVar("_Value")
MAX_BYTES = 1_000_000_000
# A guard against zip bombs. Real annotations compress 3 to 30 times, and a small file is harmless at any ratio.
MAX_INFLATION, SMALL_BYTES = 50, 20_000_000
_ZIP, _PARQUET = b"PK\x03\x04", b"PAR1"  # the first bytes of each format; a workbook is a zip file


@dataclass(frozen=True)
class Document:
    name: str  # the file's name in error messages
    text: str
    columns: Columns = field(default_factory=Columns)

    def lines(self) -> Iterator[str]:
        """Yield lines with their line feeds. A list of them would double the memory in use."""
        return (line[0] for line in re.finditer(r".+\n?|\n", self.text))

    def error(self, line: int, problem: str) -> UserError:
        return UserError(f"{self.name}, line {line}: {problem}")


def is_plain_text(path: Path) -> bool:
    """Whether the file can be read line by line, without `read_document`."""
    return path.exists() and _signature(path) not in (_ZIP, _PARQUET)


def read_document(path: Path, member: str | None = None, columns: Columns | None = None) -> Document:
    """Read UTF-8 text. `member`, or `#NAME` after the path, picks a file in a zip or a sheet in a workbook."""
    if "#" in path.name and not member and not path.exists():
        name, _, member = path.name.rpartition("#")
        path, member = (path.parent / name, member) if (path.parent / name).is_file() else (path, None)
    try:
        text = _read_text(path, member)
        if "\0" in text:
            raise UnicodeError
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UserError(f"Cannot read {path} as a zip file: {error}.") from error
    except MemoryError as error:
        raise UserError(f"There is not enough memory to read {path}. Split it into several files.") from error
    except UnicodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: 'CSV UTF-8').") from error
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return Document(f"{path}#{member}" if member else str(path), text, columns or Columns())


def _signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def _read_text(path: Path, member: str | None) -> str:
    signature = _signature(path)
    if signature == _PARQUET:
        from avcap.formats.data_frames import parquet_as_csv

        return parquet_as_csv(path, MAX_BYTES)
    if signature != _ZIP and not member:
        _check_size(path, path.stat().st_size)
        return path.read_bytes().decode("utf-8-sig")
    with ZipFile(path) as archive:
        if "xl/workbook.xml" in archive.namelist():
            _check_inflation(path, archive.infolist())
            from avcap.formats.data_frames import workbook_as_csv

            return workbook_as_csv(path, member, MAX_BYTES)
        chosen = _choose_member(archive, member)
        _check_inflation(path, [chosen])
        with archive.open(chosen) as inflating:
            return inflating.read(chosen.file_size + 1).decode("utf-8-sig")  # a zip may understate the size


def without_repeats(pairs: list[tuple[str, _Value]], source: object) -> dict[str, _Value]:
    """Like `dict(pairs)`, but a repeated key is an error. Also serves as JSON's `object_pairs_hook`."""
    if len(found := dict(pairs)) < len(pairs):
        repeated = [name for name, count in Counter(name for name, _ in pairs).items() if count > 1]
        raise UserError(f"{source} has more than one entry for {some(repeated)}. Merge them, or remove one.")
    return found


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(f"{path} holds {size:,} bytes; the limit for an annotation file is {MAX_BYTES:,}.")


def _check_inflation(path: Path, members: list[ZipInfo]) -> None:
    size, zipped_size = sum(info.file_size for info in members), sum(info.compress_size for info in members)
    _check_size(path, size)
    if size > max(SMALL_BYTES, MAX_INFLATION * min(zipped_size, path.stat().st_size)):
        raise UserError(
            f"{path} inflates to {size:,} bytes, over the limit of {MAX_INFLATION} times its zipped size. "
            "If it does hold annotations, unzip it, or save a workbook as CSV."
        )


def _choose_member(archive: ZipFile, member: str | None) -> ZipInfo:
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
    if "[Content_Types].xml" in names or "mimetype" in names:
        raise UserError(f"{archive.filename} is an office document that avcap cannot read. Save it as .xlsx or CSV.")
    if member:
        chosen = [name for name in names if member in (name, PurePosixPath(name).name)]
    else:
        chosen = [name for name in names if name.lower().endswith(".json")] or names
    if len(chosen) != 1:
        raise UserError(f"Name one file of {archive.filename}, as in 'FILE.zip#NAME'. It holds {some(names)}.")
    return archive.getinfo(chosen[0])
