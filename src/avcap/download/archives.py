"""Unpacking clips from a zip or tar archive. Files get generated names, so none can be written outside the folder."""

import gzip
import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from avcap.core.atomic import atomic_path
from avcap.core.clips import Source
from avcap.core.errors import UserError, some
from avcap.download.names import file_name
from avcap.download.receipts import Fetched, write_receipt
from avcap.formats.clip_names import ClipNames
from avcap.formats.media_names import name_media

_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, gzip.BadGzipFile, EOFError, RuntimeError)


class DamagedArchive(UserError):
    """The file is truncated, or is not an archive."""


@dataclass(frozen=True)
class _Member:
    size: int
    stamp: float  # the zip's CRC or the tar's modification time, to detect a changed member
    open: Callable[[], Any]


def unpack_archive(archive: Path, sources: Iterable[Source], folder: Path, receipt: Path) -> None:
    """Unpack the `sources` of kind "archive", whose location is a clip id. Files already unpacked are skipped."""
    wanted = [source for source in sources if source.kind == "archive"]
    try:
        with _members(archive) as members:
            paths = name_media(list(members))
            names = ClipNames(paths)  # an id may be the whole file name, as in Clotho
            paths = {s.location: paths[name] for s in wanted if (name := names.resolve(s.location)) in paths}
            needed = set(paths.values())
            if wanted and not needed:
                ids = [source.location for source in wanted]
                raise UserError(f"{archive} holds none of the clips {some(ids, 3)}. It holds {some(members, 3)}.")
            # In the archive's own order, since a compressed tar cannot seek.
            copies = {path: _unpack(path, member, folder) for path, member in members.items() if path in needed}
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise DamagedArchive(f"{archive} is not a whole zip or tar archive ({cause}). Get it again.") from error
    except OSError as error:
        raise UserError(f"Cannot unpack {archive} into {folder}: {error}.") from error
    outcomes: dict[Source, Fetched] = {}
    for source in wanted:
        copy = copies.get(paths.get(source.location, ""), "not in the archive")
        outcomes[source] = copy if isinstance(copy, str) else replace(source, location=str(copy), kind="file")
    write_receipt(receipt, outcomes)


@contextmanager
def _members(archive: Path) -> Iterator[dict[str, _Member]]:
    if tarfile.is_tarfile(archive):
        with tarfile.open(archive) as tar:
            files = [info for info in tar if info.isfile() or info.islnk()]  # tarfile resolves hard links itself
            _check_end(tar)
            yield {
                info.name.removeprefix("./"): _Member(info.size, info.mtime, partial(tar.extractfile, info))
                for info in files
            }
    else:
        with zipfile.ZipFile(archive) as zipped:
            yield {
                info.filename.removeprefix("./"): _Member(info.file_size, info.CRC, partial(zipped.open, info))
                for info in zipped.infolist()
            }


def _check_end(tar: tarfile.TarFile) -> None:
    """Check for the blocks of zeros that end a tar file. tarfile silently accepts a missing or corrupt end marker."""
    assert tar.fileobj
    if tar.fileobj.tell() < tar.offset + tarfile.BLOCKSIZE or any(tar.fileobj.read(tarfile.BLOCKSIZE)):
        raise tarfile.ReadError("it breaks off between two files")


def _unpack(path: str, member: _Member, folder: Path) -> Path | str:
    """The path of the unpacked file, or the reason why it could not be unpacked."""
    target = folder / file_name(path.rpartition("/")[2], path, member.size, member.stamp)
    if target.exists():
        return target
    try:
        with atomic_path(target) as temporary:
            if member.size > shutil.disk_usage(folder).free:
                raise UserError(f"There is no room in {folder} for {path!r} ({member.size:,} bytes).")
            with member.open() as content, temporary.open("wb") as file:
                shutil.copyfileobj(content, file)
    except (zipfile.BadZipFile, zlib.error, KeyError) as error:  # the other members are still good
        return f"damaged in the archive ({error})"
    return target
