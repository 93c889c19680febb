"""One file from a path or a URL: fetched once, resumed, and checked before it gets its name."""

import hashlib
import time
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import requests
from filelock import FileLock

from avcap.cache import cache_folder
from avcap.datasets.locations import is_url
from avcap.download.failures import Failure, TryLater, classify
from avcap.download.names import file_name
from avcap.errors import UserError
from avcap.settings.dataset import DownloadSettings

CHUNK_BYTES = 1 << 16
_BRIEF_WAITS = DownloadSettings(retries=3, backoff_seconds=0.5)  # someone may be waiting at the terminal


def fetch_file(
    location: str, sha256: str | None = None, folder: Path | None = None, settings: DownloadSettings = _BRIEF_WAITS
) -> Path:
    """A local path as it is, or a URL's copy in `folder` (by default the user's cache)."""
    if not is_url(location):
        path = Path(location).expanduser()
        if not path.exists():
            raise UserError(f"There is no file at {location}.")
        _check_digest(path, sha256, location)
        return path
    # The checksum is part of the name, so a file that is there has passed it.
    name = file_name(urlsplit(location).path.rpartition("/")[2], location, sha256 and sha256.lower())
    path = (folder or cache_folder()) / name
    if path.exists():
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{name}.lock")):
            if not path.exists():
                _download(location, path, sha256, settings)
    except (Failure, OSError) as error:
        raise UserError(f"Cannot fetch {location}: {error}. Try again, or download it and give its path.") from error
    return path


def _check_digest(path: Path, expected: str | None, location: str) -> None:
    if expected:
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        if found != expected.lower():
            raise UserError(f"{location} has the SHA-256 checksum {found}, not the expected {expected}.")


def _download(url: str, path: Path, sha256: str | None, settings: DownloadSettings) -> None:
    partial, version = path.with_name(f".{path.name}.part"), path.with_name(f".{path.name}.version")
    attempts, furthest = count(), 0
    while True:
        try:
            _continue(url, partial, version, settings.timeout_seconds)
            break
        except TryLater as failure:
            if partial.exists() and partial.stat().st_size > furthest:  # a link that drops, but gets on, is no failure
                attempts, furthest = count(), partial.stat().st_size
            if (attempt := next(attempts)) >= settings.retries:
                raise
            time.sleep(failure.wait_seconds(settings.backoff_seconds, attempt))
    try:
        _check_digest(partial, sha256, url)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
        version.unlink(missing_ok=True)


def _continue(url: str, partial: Path, version: Path, timeout: float) -> None:
    """Fetch the rest of `partial`. If the file has changed since `version`, the server sends all of it."""
    have = partial.stat().st_size if partial.exists() and version.exists() and version.stat().st_size else 0
    headers = {"Accept-Encoding": "identity"}
    if have:
        headers |= {"Range": f"bytes={have}-", "If-Range": version.read_text()}
    try:
        with requests.get(url, headers=headers, stream=True, timeout=timeout) as response:
            status, header = response.status_code, response.headers.get
            if status == 416 or (status == 206 and not header("Content-Range", "").startswith(f"bytes {have}-")):
                partial.unlink(missing_ok=True)
                raise TryLater("the server cannot resume it")
            if not response.ok:
                raise classify(f"HTTP {status} {response.reason}", status, header("Retry-After"))
            if header("Content-Type", "").startswith("text/html"):
                raise Failure("the server sent a web page, not the file")
            with partial.open("ab" if status == 206 else "wb") as file:
                if status != 206:
                    tag = header("ETag", "")  # If-Range takes no weak tag
                    version.write_text(tag if tag.startswith('"') else header("Last-Modified", ""))
                file.writelines(response.iter_content(CHUNK_BYTES))  # urllib3 raises if the body falls short
    except (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError) as error:
        raise TryLater(f"the connection failed ({type(error).__name__})") from error
