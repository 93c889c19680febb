"""When lost clips are asked for again: under other cookies, or a higher `download.attempt`."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from avcap.core.clips import Source
from avcap.download.receipts import read_receipt
from avcap.settings.dataset import DownloadSettings


def attempt_id(settings: DownloadSettings) -> str | None:
    """Changes with the contents of the cookies and with `attempt`. None for a first attempt without cookies."""
    cookies = _cookies_file(settings)
    if not cookies and settings.attempt == 1:
        return None
    return hashlib.sha256(b"%d " % settings.attempt + (cookies.read_bytes() if cookies else b"")).hexdigest()[:16]


def retry_round(receipt: Path, wanted: Iterable[Source], settings: DownloadSettings) -> int:
    """For a job's key: a count that rises only when a new attempt could bring back a clip that this job lost.

    Browsers renew cookies all the time. If that alone changed the key, all that follows a download would run again.
    """
    if not receipt.exists():
        return 0
    last = read_receipt(receipt)
    is_same_attempt = last.attempt == attempt_id(settings)
    if last.attempt is None and settings.attempt == 1 and (cookies := _cookies_file(settings)):
        is_same_attempt = cookies.stat().st_mtime <= receipt.stat().st_mtime  # receipts of 0.2.0 name no cookies
    has_lost = not all(isinstance(last.outcomes.get(source), Source) for source in wanted)
    return last.retry_round + (has_lost and not is_same_attempt)


def _cookies_file(settings: DownloadSettings) -> Path | None:
    """A missing file is reported only by a download that needs it."""
    path = Path(settings.cookies).expanduser() if settings.cookies else None
    return path if path and path.is_file() else None
