"""The locations that settings give: paths, URLs and members of zip files."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from avcap.core.errors import UserError

Paths = str | Path | Sequence[str | Path]  # the Python API takes one path wherever it takes several


def listed(paths: Paths) -> list[str]:
    """As text, since `Path` would drop a slash of a URL."""
    return [str(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]


def is_url(location: str) -> bool:
    if not location[:8].lower().startswith(("http://", "https://")):
        return False
    try:
        urlsplit(location)
    except ValueError as error:
        raise UserError(f"{location!r} is not a valid URL: {error}.") from error
    return True


def split_location(location: str) -> tuple[str, str | None]:
    """Split `FILE.zip#NAME` into the zip file and its member. Any other location has no member."""
    zipped = re.fullmatch(r"(.+\.zip)#(.+)", location, re.IGNORECASE)
    return (zipped[1], zipped[2]) if zipped else (location, None)
