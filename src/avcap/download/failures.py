"""Telling "gone for good" from "try later". In doubt, nothing is taken to be gone."""

import re

from avcap.core.errors import UserError

MAX_WAIT_SECONDS = 3600
_BUSY_STATUSES = (403, 408, 425, 429)  # sites answer suspected bots with 403
_GONE_STATUSES = (404, 410, 451)
# YouTube words some of its blocks as "Video unavailable", so these are looked for first.
_BUSY = re.compile(
    r"not a bot|captcha|try again later|rate.limit|too many requests|content isn.t available|being blocked"
    r"|HTTP Error (403|408|429|5\d\d)|timed out|bytes read|IncompleteRead|Connection (reset|aborted|broken)",
    re.IGNORECASE,
)
# These depend on who asks, and from where. Some also begin with "Video unavailable".
_REFUSED = re.compile(
    r"playback on other websites|Workspace administrator|network administrator|video is not available"
    r"|in your country|from your location",
    re.IGNORECASE,
)
_GONE = re.compile(
    r"video unavailable|video is (unavailable|private|no longer available)|private video"
    r"|has been (removed|terminated)|copyright|please sign in|confirm your age|age.restricted|inappropriate"
    r"|members.only|Premium members|requires payment|recording is not available|DRM protected",
    re.IGNORECASE,
)


class Failure(UserError):
    """A download failed for a reason that says nothing sure about the video or the site."""


class Gone(Failure):
    """Removed, private or barred to us. Asking again will not help."""


class Refused(Failure):
    """Barred to this client or on this network. The clip is lost for now, but not recorded as gone."""


class UnknownRefusal(Failure):
    """The site gives a reason that we do not know. It costs one clip, unless video after video fails."""


class TryLater(Failure):
    """A rate limit, a bot check, or trouble with the network or the server."""

    def __init__(self, message: str, retry_after: str | None = None) -> None:
        super().__init__(message)
        self._asked_seconds = int(retry_after) if retry_after and retry_after.isdecimal() else 0

    def wait_seconds(self, first_wait: float, attempt: int) -> float:
        return min(max(first_wait * 2**attempt, self._asked_seconds), MAX_WAIT_SECONDS)


def classify(message: str, status: int | None = None, retry_after: str | None = None) -> Failure:
    """The failure that an HTTP `status` stands for or, without one, that a site's own `message` does."""
    if status is None:
        kinds = ((_BUSY, TryLater), (_REFUSED, Refused), (_GONE, Gone))
        return next((kind for pattern, kind in kinds if pattern.search(message)), Failure)(message)
    if status in _BUSY_STATUSES or status >= 500:
        return TryLater(message, retry_after)
    return Gone(message) if status in _GONE_STATUSES else Failure(message)
