"""Downloading single files into a cache. Downloads resume, and a file gets its final name only once it is verified."""

import logging
import re
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import requests
from filelock import FileLock

from avcap.core.cache import cache_folder
from avcap.core.errors import UserError
from avcap.core.fingerprints import file_digest
from avcap.core.locations import is_url
from avcap.download.failures import Failure, TryLater, classify
from avcap.download.names import file_name
from avcap.settings.dataset import DownloadSettings

T = TypeVar("T")
CHUNK_BYTES = 1 << 16
_BRIEF_WAITS = DownloadSettings(retries=3, backoff_seconds=0.5)  # someone may be waiting at the terminal

log = logging.getLogger(__name__)


def read_file(
    location: str,
    read: Callable[[Path], T],
    fault: type[Exception] = UserError,
    sha256: str | None = None,
    folder: Path | None = None,
    settings: DownloadSettings = _BRIEF_WAITS,
) -> T:
    """Call `read` on the file at a path or URL. A URL is downloaded once into `folder`, by default the user's cache.

    If a cached copy raises `fault`, it is downloaded again and read once more.
    """
    if not is_url(location):
        path = Path(location).expanduser()
        if not path.exists():
            raise UserError(f"There is no file at {location}.")
        check_digest(path, sha256, location)
        return read(path)
    # The expected checksum is part of the name, so a cached file has already been verified against it.
    name = file_name(urlsplit(location).path.rpartition("/")[2], location, sha256 and sha256.lower())
    path = (folder or cache_folder()) / name
    if not _is_cached(path):
        _fetch(location, path, sha256, settings, is_done=_is_cached)
        return read(path)
    written = path.stat().st_mtime_ns
    with suppress(fault):
        return read(path)
    try:
        _fetch(location, path, sha256, settings, is_done=lambda path: path.stat().st_mtime_ns != written)
    except UserError as error:
        log.warning("%s", error)  # only a warning: the `read` below raises the error that matters
    return read(path)


def _is_cached(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _fetch(
    url: str, path: Path, sha256: str | None, settings: DownloadSettings, is_done: Callable[[Path], bool]
) -> None:
    """Download under a lock, unless `is_done` shows that another job did so while this one waited for the lock."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            if not is_done(path):
                _download(url, path, sha256, settings)
    except (Failure, OSError) as error:
        raise UserError(f"Cannot fetch {url}: {error}. Try again, or download it and give its path.") from error


def check_digest(path: Path, expected: str | None, location: str) -> None:
    """`expected` is a SHA-256 checksum, or a prefix of one."""
    if expected and not (found := file_digest(path)).startswith(expected.lower()):
        raise UserError(f"{location} has the SHA-256 checksum {found}, not the expected {expected}.")


def _download(url: str, path: Path, sha256: str | None, settings: DownloadSettings) -> None:
    partial, version = path.with_name(f".{path.name}.part"), path.with_name(f".{path.name}.version")
    attempts, furthest = count(), 0
    while True:
        try:
            _resume(url, partial, version, settings.timeout_seconds)
            break
        except TryLater as failure:
            if partial.exists() and partial.stat().st_size > furthest:  # progress resets the count of retries
                attempts, furthest = count(), partial.stat().st_size
            if (attempt := next(attempts)) >= settings.retries:
                raise
            time.sleep(failure.wait_seconds(settings.backoff_seconds, attempt))
    try:
        if not partial.stat().st_size:
            raise Failure("the server sent an empty file")
        check_digest(partial, sha256, url)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
        version.unlink(missing_ok=True)


def _resume(url: str, partial: Path, version: Path, timeout: float) -> None:
    """Fetch the rest of `partial`. `version` holds its ETag or date; if that is stale, the server sends it all."""
    have = partial.stat().st_size if partial.exists() and version.exists() and version.stat().st_size else 0
    headers = {"Accept-Encoding": "identity"}
    if have:
        headers |= {"Range": f"bytes={have}-", "If-Range": version.read_text()}
    try:
        with requests.get(url, headers=headers, stream=True, timeout=timeout) as response:
            status, header = response.status_code, response.headers.get
            part = re.fullmatch(rf"bytes {have}-\d+/(\d+)", header("Content-Range", "")) if status == 206 else None
            if status == 416 or (status == 206 and not part):
                partial.unlink(missing_ok=True)
                raise TryLater("the server cannot resume it")
            if status == 202:
                raise TryLater("HTTP 202: the server does not have it ready", header("Retry-After"))
            if status not in (200, 203, 206):  # 203 is 200 through a proxy
                raise classify(f"HTTP {status} {response.reason}", status, header("Retry-After"))
            if header("Content-Type", "").startswith("text/html"):
                raise Failure("the server sent a web page, not the file")
            is_resumed = bool(part and have)
            with partial.open("ab" if is_resumed else "wb") as file:
                if not is_resumed:
                    tag = header("ETag", "")  # If-Range does not accept a weak ETag (W/"...")
                    version.write_text(tag if tag.startswith('"') else header("Last-Modified", ""))
                file.writelines(response.iter_content(CHUNK_BYTES))  # urllib3 raises if the body falls short
            if part and partial.stat().st_size != int(part[1]):
                raise TryLater("the server sent only a part of it")
    except (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError) as error:
        raise TryLater(f"the connection failed ({type(error).__name__})") from error
