"""Reporting how far a job has got: as a bar if it has a terminal, and in a file that `avcap run` displays.

A file, and not a pipe, because a cluster's jobs run on other machines.
"""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from avcap.core.atomic import write_text
from avcap.core.keys import digest

T = TypeVar("T")
SECONDS_BETWEEN_WRITES = 1.0


@dataclass(frozen=True)
class JobProgress:
    step: str = ""  # the loop that is running, such as "epoch 3"
    fraction: float | None = None  # how much of that loop is done
    note: str = ""
    seconds_left: tuple[float, float] | None = None  # at least, and at most
    error: str = ""  # why it failed; what a cluster's job prints never reaches the terminal


@dataclass(frozen=True)
class Outlook:
    """For a loop that is repeated, as an epoch is."""

    note: str = ""
    repeats: tuple[int, int] = (0, 0)  # how many more times it will run after this one: at least, and at most
    seconds: float | None = None  # that one repetition takes, if that is known


_file: Path | None = None
_written_at = 0.0


def progress_file(log: str) -> Path:
    """Where the job with this log file reports."""
    return Path(".snakemake/avcap/progress", f"{digest(log)}.json")


def read_progress(file: Path) -> JobProgress | None:
    """None until the job has started."""
    try:
        return JobProgress(**json.loads(file.read_bytes()))
    except (OSError, ValueError):
        return None


@contextmanager
def reporting_to(file: Path) -> Iterator[None]:
    global _file, _written_at
    _file = file
    report(JobProgress())
    _written_at = 0.0
    try:
        yield
    finally:
        _file = None


def report(progress: JobProgress) -> None:
    global _written_at
    if _file:
        with suppress(OSError):  # a full disk is for the job's real writes to report
            write_text(_file, json.dumps(asdict(progress)))
        _written_at = time.monotonic()


def track(items: Iterable[T], total: int, description: str, outlook: Callable[[], Outlook] = Outlook) -> Iterator[T]:
    """`items`, with their progress reported. `outlook` is called about once a second, so it may be slow."""
    console = Console(file=sys.__stderr__)  # a job's sys.stderr is its log
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
        redirect_stderr=False,
        refresh_per_second=2,
    ) as bar:
        yield from _reported(bar.track(items, total, description=description), total, description, outlook)


def _reported(items: Iterable[T], total: int, step: str, outlook: Callable[[], Outlook]) -> Iterator[T]:
    def update(done: int, seconds_each: float | None) -> None:
        if _file and time.monotonic() - _written_at >= SECONDS_BETWEEN_WRITES:
            ahead, fraction, left = outlook(), min(1.0, done / max(1, total)), None
            if seconds := ahead.seconds or (seconds_each and seconds_each * total):
                least, most = (seconds * (1 - fraction + repeats) for repeats in ahead.repeats)
                left = least, most
            report(JobProgress(step, fraction, ahead.note, left))

    update(0, None)
    for done, item in enumerate(items):
        # The clock starts at the first item, because the wait for that one includes loading a network.
        if done == 0:
            started = time.monotonic()
        update(done, (time.monotonic() - started) / done if done else None)
        yield item
