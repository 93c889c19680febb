"""Downloading one whole source video with yt-dlp."""

import logging
from io import StringIO
from pathlib import Path
from typing import Any

from yt_dlp import YoutubeDL
from yt_dlp.cookies import CookieLoadError
from yt_dlp.networking.exceptions import HTTPError, TransportError
from yt_dlp.utils import ContentTooShortError, ExtractorError, UnsupportedError, YoutubeDLError

from avcap.core.errors import UserError
from avcap.download.failures import Failure, Gone, TryLater, UnknownRefusal, classify
from avcap.formats.documents import read_document
from avcap.settings.dataset import DownloadSettings

log = logging.getLogger(__name__)


def fetch_video(url: str, folder: Path, pictures: bool, settings: DownloadSettings) -> Path:
    """Download into `folder`, resuming any partial file there. Without `pictures`, prefer an audio-only format."""
    found = None
    try:
        with YoutubeDL(_options(folder, pictures, settings)) as site:
            found = site.extract_info(url, download=False)
            if not found or "entries" in found or found.get("is_live"):
                raise Failure("it is a playlist or a live stream, not one video")
            return Path(site.process_ie_result(found, download=True)["requested_downloads"][0]["filepath"])
    except YoutubeDLError as error:
        causes = _causes(error)
        if any(isinstance(cause, CookieLoadError) for cause in causes):
            raise UserError(f"download.cookies: {settings.cookies} is not a cookies.txt in Netscape format.") from error
        failure = _explain(str(error).removeprefix("ERROR: ").strip().partition("\n")[0], causes)
        if isinstance(failure, Gone) and found:  # the video exists, but its stream's URL has expired
            failure = TryLater(str(failure))
        raise failure from error


def _options(folder: Path, pictures: bool, settings: DownloadSettings) -> dict[str, Any]:
    # yt-dlp rewrites its cookie file, so it gets an in-memory copy. Parallel jobs would corrupt the user's file.
    cookies = StringIO(read_document(Path(settings.cookies).expanduser()).text) if settings.cookies else None
    return {
        "format": "bestvideo*+bestaudio/best" if pictures else "bestaudio/best",
        "format_sort": [f"res:{settings.max_height}", "vcodec:h264", "acodec:aac"],  # MP4 can be cut exactly
        "paths": {"home": str(folder)},
        "outtmpl": "source-%(format_id)s.%(ext)s",  # a partial file is never resumed in another format
        "cookiefile": cookies,
        "noplaylist": True,
        "extract_flat": "in_playlist",
        "socket_timeout": settings.timeout_seconds,
        "retries": 0,  # videos.py retries, under the shared rate limit
        "fragment_retries": settings.retries,
        "skip_unavailable_fragments": False,
        "logger": log,
        "noprogress": True,
        "color": "no_color",
    }


def _causes(error: BaseException | None) -> list[BaseException]:
    """The chain of exceptions behind `error`. yt-dlp wraps them in attributes of its own."""
    causes: list[BaseException] = []
    while error is not None and error not in causes:
        causes.append(error)
        wrapped = getattr(error, "cause", None) or (getattr(error, "exc_info", None) or (None, None))[1]
        error = wrapped if isinstance(wrapped, BaseException) else error.__cause__ or error.__context__
    return causes


def _explain(message: str, causes: list[BaseException]) -> Failure:
    for cause in causes:
        if isinstance(cause, HTTPError):
            if cause.status == 404 and "API page" in message:  # the site has changed, not the video
                return Failure(message)
            retry_after = cause.response.get_header("Retry-After")
            return classify(f"HTTP {cause.status} {cause.reason}", cause.status, retry_after)
        if isinstance(cause, TransportError | ContentTooShortError):
            return TryLater(message)
    failure = classify(message)
    # yt-dlp sets `expected` on errors that quote the site, but not on failures of its own extractors.
    errors = [cause for cause in causes if isinstance(cause, ExtractorError)]
    if type(failure) is Failure and errors and errors[0].expected and not isinstance(errors[0], UnsupportedError):
        return UnknownRefusal(message)
    return failure
