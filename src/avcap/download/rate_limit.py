"""A rate limit and back-off for each site, shared between jobs through a small locked file."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock

from avcap.core.atomic import write_text
from avcap.download.names import file_name

YOUTUBE_PER_MINUTE = 5  # about what YouTube allows a visitor who is not signed in
OTHERS_PER_MINUTE = 600


class RateLimiter:
    def __init__(self, folder: Path, url: str, per_minute: float | None) -> None:
        host = urlsplit(url).hostname or ""
        is_youtube = f".{host}".endswith((".youtube.com", ".youtu.be"))
        site = "youtube.com" if is_youtube else host
        self._interval = 60 / (per_minute or (YOUTUBE_PER_MINUTE if is_youtube else OTHERS_PER_MINUTE))
        self._path = folder / f"{file_name(site, site)}.pace"

    def wait_for_turn(self) -> None:
        while True:
            with self._times() as times:
                now = time.time()
                wait = max(times["last_start"] + self._interval, times["held_until"]) - now
                if wait <= 0:
                    times["last_start"] = now
                    return
            time.sleep(wait)

    def hold(self, seconds: float) -> None:
        """Make all jobs wait `seconds` before their next request to this site."""
        with self._times() as times:
            times["held_until"] = max(times["held_until"], time.time() + seconds)

    @contextmanager
    def _times(self) -> Iterator[dict[str, float]]:
        with FileLock(f"{self._path}.lock"):
            times = json.loads(self._path.read_text()) if self._path.exists() else {"last_start": 0, "held_until": 0}
            yield times
            write_text(self._path, json.dumps(times))
