"""Loading the text of an annotation file, which may be zipped, within size limits."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TypeVar
from zipfile import BadZipFile, ZipFile, ZipInfo

from avcap.core.errors import UserError, some

_Value = TypeVar("_Value")
MAX_BYTES = 1_000_000_000
# A guard against zip bombs. Real annotations compress 3 to 30 times, and a small file is harmless at any ratio.
MAX_INFLATION, SMALL_BYTES = 50, 20_000_000


@dataclass(frozen=True)
class Document:
    name: str  # the file's name in error messages
    text: str

    def lines(self) -> Iterator[str]:
        """Yield lines with their line feeds. A list of them would double the memory in use."""
        return (line[0] for line in re.finditer(r".+\n?|\n", self.text))

    def error(self, line: int, problem: str) -> UserError:
        return UserError(f"{self.name}, line {line}: {problem}")


def read_document(path: Path, member: str | None = None) -> Document:
    """Read UTF-8 text. Of a zip file, read `member`, or else its only JSON file, or its only file."""
    try:
        with path.open("rb") as file:
            zipped = file.read(4) == b"PK\x03\x04"
        if zipped or member:
            with ZipFile(path) as archive:
                chosen = _choose_member(archive, member)
                _check_size(path, chosen.file_size)
                _check_inflation(path, chosen)
                with archive.open(chosen) as inflating:
                    content = inflating.read(chosen.file_size + 1)  # a zip may understate the size
        else:
            _check_size(path, path.stat().st_size)
            content = path.read_bytes()
        text = content.decode("utf-8-sig")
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
    return Document(f"{path}#{member}" if member else str(path), text.replace("\r\n", "\n").replace("\r", "\n"))


def without_repeats(pairs: list[tuple[str, _Value]], source: object) -> dict[str, _Value]:
    """Like `dict(pairs)`, but a repeated key is an error. Also serves as JSON's `object_pairs_hook`."""
    if len(found := dict(pairs)) < len(pairs):
        repeated = [name for name, count in Counter(name for name, _ in pairs).items() if count > 1]
        raise UserError(f"{source} has more than one entry for {some(repeated)}. Merge them, or remove one.")
    return found


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(f"{path} holds {size:,} bytes; the limit for an annotation file is {MAX_BYTES:,}.")


def _check_inflation(path: Path, member: ZipInfo) -> None:
    if member.file_size > max(SMALL_BYTES, MAX_INFLATION * min(member.compress_size, path.stat().st_size)):
        raise UserError(
            f"{path} inflates to {member.file_size:,} bytes, over the limit of {MAX_INFLATION} times its zipped size. "
            "If it does hold annotations, unzip it."
        )


def _choose_member(archive: ZipFile, member: str | None) -> ZipInfo:
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
    if "[Content_Types].xml" in names or "mimetype" in names:
        raise UserError(f"{archive.filename} is a spreadsheet or an office document. Save it as 'CSV UTF-8'.")
    if member:
        chosen = [name for name in names if member in (name, PurePosixPath(name).name)]
    else:
        chosen = [name for name in names if name.lower().endswith(".json")] or names
    if len(chosen) != 1:
        raise UserError(f"Name one file of {archive.filename}, as in 'FILE.zip#NAME'. It holds {some(names)}.")
    return archive.getinfo(chosen[0])
