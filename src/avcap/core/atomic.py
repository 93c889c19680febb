"""Atomic writes: a crash or a kill never leaves a half-written file under its final name."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from avcap.core.file_names import hidden_beside

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and rename it to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = hidden_beside(path, f".{uuid4().hex[:8]}.tmp")
    try:
        yield temporary
        temporary.replace(path)
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        # A library's own message for a full disk is obscure, and names the temporary file or no file at all.
        raise OSError(f"There is no room to write {path}: {os.strerror(error.errno)}") from error
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a hidden staging folder, and move its files into `folder` if the block succeeds."""
    stage = folder / ".new"
    shutil.rmtree(stage, ignore_errors=True)
    stage.mkdir(parents=True)
    try:
        yield stage
        for file in list(stage.iterdir()):
            if file.is_dir():
                shutil.rmtree(folder / file.name, ignore_errors=True)
            file.replace(folder / file.name)
    finally:
        shutil.rmtree(stage, ignore_errors=True)
