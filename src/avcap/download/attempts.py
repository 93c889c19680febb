"""Deciding when to retry lost clips: after the cookies change, or `download.attempt` is raised."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from avcap.core.clips import Source
from avcap.download.receipts import read_receipt
from avcap.settings.dataset import DownloadSettings


def attempt_id(settings: DownloadSettings) -> str | None:
    """A digest of the cookies and `download.attempt`, or None for a first attempt without cookies."""
    cookies = _cookies_file(settings)
    if not cookies and settings.attempt == 1:
        return None
    return hashlib.sha256(b"%d " % settings.attempt + (cookies.read_bytes() if cookies else b"")).hexdigest()[:16]


def retry_round(receipt: Path, wanted: Iterable[Source], settings: DownloadSettings) -> int:
    """A counter for the download job's key. It rises only if the job lost clips and `attempt_id` has changed.

    Browsers renew cookies all the time. If `attempt_id` itself were in the key, every later stage would keep rerunning.
    """
    if not receipt.exists():
        return 0
    last = read_receipt(receipt)
    is_same_attempt = last.attempt == attempt_id(settings)
    if last.attempt is None and settings.attempt == 1 and (cookies := _cookies_file(settings)):
        is_same_attempt = cookies.stat().st_mtime <= receipt.stat().st_mtime  # 0.2.0 recorded no attempt id
    has_lost = not all(isinstance(last.outcomes.get(source), Source) for source in wanted)
    return last.retry_round + (has_lost and not is_same_attempt)


def _cookies_file(settings: DownloadSettings) -> Path | None:
    """None if the file is missing, which is an error only once a download needs it."""
    path = Path(settings.cookies).expanduser() if settings.cookies else None
    return path if path and path.is_file() else None
