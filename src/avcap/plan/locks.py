"""Telling the locks of a run that was killed from those of one that is alive."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path


def release_stale_locks(state: Path) -> None:
    """Each run holds a shared file lock while it lives. If no other holds one, Snakemake's own locks are stale."""
    (state / "avcap").mkdir(parents=True, exist_ok=True)
    presence = os.open(state / "avcap" / "runs.lock", os.O_CREAT | os.O_RDWR, 0o666)
    with suppress(OSError):  # another run is alive, or the file system has no locks
        fcntl.flock(presence, fcntl.LOCK_EX | fcntl.LOCK_NB)
        for lock in state.glob("locks/*.lock"):
            lock.unlink()
    with suppress(OSError):
        fcntl.flock(presence, fcntl.LOCK_SH)
