"""File names at their extremes: as long as the file system allows, or not in UTF-8."""

import hashlib
import os
from pathlib import Path

MAX_NAME_BYTES = 255  # on ext4, XFS, APFS and Lustre alike


def readable(name: str) -> str:
    r"""Text that any file can hold: a byte that is not UTF-8 is spelt out, as in `caf\xe9`."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


def fitted(name: str, ending: str) -> str:
    """`name + ending`. If that is too long for a file, a hash stands for the end of `name`, and keeps it distinct."""
    whole = os.fsencode(name)
    room = MAX_NAME_BYTES - len(os.fsencode(ending))
    if len(whole) <= room:
        return name + ending
    mark = f"~{hashlib.sha256(whole).hexdigest()[:8]}"
    return whole[: room - len(mark)].decode(errors="ignore") + mark + ending


def hidden_beside(path: Path, ending: str) -> Path:
    """`.NAME` with `ending`, for a working file that belongs to `path`."""
    return path.with_name(fitted(f".{path.name}", ending))
