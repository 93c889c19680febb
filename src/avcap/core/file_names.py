"""Awkward file names: those that are not valid UTF-8, or are as long as the file system allows."""

import hashlib
import os
from pathlib import Path

MAX_NAME_BYTES = 255  # on ext4, XFS, APFS and Lustre alike


def readable(name: str) -> str:
    r"""`name` as valid UTF-8, with any other byte escaped, as in `caf\xe9`."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


def printable(text: str) -> str:
    """`text` with control characters escaped, so that a file's name cannot send commands to the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def fitted(name: str, ending: str) -> str:
    """`name + ending`. If that is too long for a file name, a hash replaces the end of `name`, to keep it unique."""
    whole = os.fsencode(name)
    room = MAX_NAME_BYTES - len(os.fsencode(ending))
    if len(whole) <= room:
        return name + ending
    mark = f"~{hashlib.sha256(whole).hexdigest()[:8]}"
    return whole[: room - len(mark)].decode(errors="ignore") + mark + ending


def hidden_beside(path: Path, ending: str) -> Path:
    """The path of a hidden working file for `path`: `.<name><ending>`, in the same folder."""
    return path.with_name(fitted(f".{path.name}", ending))
