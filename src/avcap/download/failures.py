"""Classifying download failures as permanent or temporary. When in doubt, a video is not recorded as gone."""

import re

from avcap.core.errors import UserError

MAX_WAIT_SECONDS = 3600
_BUSY_STATUSES = (403, 408, 425, 429)  # sites answer suspected bots with 403
_GONE_STATUSES = (404, 410, 451)
# YouTube also says "Video unavailable" when it blocks a client, so this pattern is tried before _GONE.
_BUSY = re.compile(
    r"not a bot|captcha|try again later|rate.limit|too many requests|content isn.t available|being blocked"
    r"|HTTP Error (403|408|429|5\d\d)|timed out|bytes read|IncompleteRead|Connection (reset|aborted|broken)",
    re.IGNORECASE,
)
# Refusals that depend on the client or its location. These too may begin with "Video unavailable".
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
    """A failed download. The base class itself means that the cause could not be classified."""


class Gone(Failure):
    """The video was removed, is private, or needs a sign-in. Retrying will not help."""


class Forbidden(Failure):
    """The video is blocked for this client or network. The clip is lost for now, but not recorded as gone."""


class UnknownRefusal(Failure):
    """The site gave a reason that no pattern matches. The clip is lost, and several in a row stop the job."""


class TryLater(Failure):
    """A rate limit, a bot check, or trouble with the network or the server."""

    def __init__(self, message: str, retry_after: str | None = None) -> None:
        super().__init__(message)
        self._asked_seconds = int(retry_after) if retry_after and retry_after.isdecimal() else 0

    def wait_seconds(self, first_wait: float, attempt: int) -> float:
        return min(max(first_wait * 2**attempt, self._asked_seconds), MAX_WAIT_SECONDS)


def classify(message: str, status: int | None = None, retry_after: str | None = None) -> Failure:
    """Classify by the HTTP `status` or, if there is none, by the site's error `message`."""
    if status is None:
        kinds = ((_BUSY, TryLater), (_REFUSED, Forbidden), (_GONE, Gone))
        return next((kind for pattern, kind in kinds if pattern.search(message)), Failure)(message)
    if status in _BUSY_STATUSES or status >= 500:
        return TryLater(message, retry_after)
    return Gone(message) if status in _GONE_STATUSES else Failure(message)
