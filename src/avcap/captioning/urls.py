"""Inputs that are URLs: their ids, and downloading each one for as long as it is needed."""

import logging
import re
import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from urllib.parse import parse_qs, unquote, urlsplit

from avcap.captioning.files import MediaFile
from avcap.core.cache import cache_folder
from avcap.core.clips import Unavailable
from avcap.core.keys import digest
from avcap.formats.media_names import media_stem

RETRIES, BACKOFF_SECONDS = 2, 3  # someone is waiting, and a rerun tries again

# Each failure is reported once, with its file. With no handler, Python would print yt-dlp's own words as well.
logging.getLogger("avcap.download.sites").addHandler(logging.NullHandler())


def url_files(urls: Sequence[str], beside: Sequence[MediaFile]) -> list[MediaFile]:
    """A URL's id is its `v=` value or its last name. A digest is added where that would be another's id too."""
    names = {url: _name(url) for url in urls}
    taken = (name for file in beside for name in {file.id, file.subtitles, file.path.stem})
    counts = Counter(name.casefold() for name in [*names.values(), *taken])
    ids = {url: name if counts[name.casefold()] == 1 else f"{name}-{digest(url, 8)}" for url, name in names.items()}
    return [MediaFile(name, Path(f"{name}.url"), name, url) for url, name in ids.items()]


def _name(url: str) -> str:
    parts = urlsplit(url)
    name = parse_qs(parts.query).get("v", [media_stem(unquote(PurePosixPath(parts.path).name))])[0]
    return re.sub(r"[^\w.-]+", "_", name or parts.hostname or "").lstrip(".")[:50] or "video"


class Downloads:
    """A thousand URLs must not fill the disk, so each file is deleted once it is captioned."""

    def __init__(self) -> None:
        self._folder: TemporaryDirectory[str] | None = None
        self._paths: dict[str, Path] = {}

    def path(self, file: MediaFile) -> Path:
        """Where the file can be read. `Unavailable` if it is at a URL and cannot be had."""
        if file.url and file.url not in self._paths:
            self._paths[file.url] = self._fetch(file.url)
        return self._paths.get(file.url, file.path)

    def discard(self, file: MediaFile) -> None:
        if path := self._paths.pop(file.url, None):
            shutil.rmtree(path.parent)

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()

    def _fetch(self, url: str) -> Path:
        from avcap.download.failures import Failure
        from avcap.download.videos import fetch_with_retries
        from avcap.settings.dataset import DownloadSettings

        if self._folder is None:  # in the cache, as /tmp is often small or in memory
            cache_folder().mkdir(parents=True, exist_ok=True)
            self._folder = TemporaryDirectory(prefix="caption-", dir=cache_folder())
        folder = Path(self._folder.name)
        settings = DownloadSettings(retries=RETRIES, backoff_seconds=BACKOFF_SECONDS)
        try:
            return fetch_with_retries(url, folder / digest(url), folder, True, settings)
        except Failure as failure:
            raise Unavailable("lost", f"it cannot be downloaded: {failure}") from failure
