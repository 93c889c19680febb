"""Showing how far captioning has come: a bar on a terminal, else a line now and then."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Column

from avcap.core.file_names import printable

SECONDS_BETWEEN_LINES = 30
SECONDS_OF_HISTORY = 600  # over which the time left is estimated; one batch may take a minute


class StatusLine:
    def __init__(self, progress: Progress, files: int, done: int) -> None:
        self._progress, self._files, self._done = progress, files, float(done)
        self._task = progress.add_task("", total=files, completed=done)
        self._last_line = time.monotonic()

    def show(self, doing: str) -> None:
        self._progress.update(self._task, description=printable(doing))
        if self._progress.disable and time.monotonic() > self._last_line + SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            tell(f"{int(self._done)} of {self._files} files; {doing}")

    def advance(self, files: float) -> None:
        self._done += files + 1e-9  # rounding must not leave the sum of a file's parts below 1
        self._progress.update(self._task, completed=self._done)


@contextmanager
def showing(files: int, done: int) -> Iterator[StatusLine]:
    console = Console(stderr=True, soft_wrap=True)
    with Progress(
        BarColumn(20),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)),
        console=console,
        expand=True,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=sys.stdout.isatty(),
        refresh_per_second=2,
        speed_estimate_period=SECONDS_OF_HISTORY,
    ) as progress:
        yield StatusLine(progress, files, done)


def clock(seconds: float) -> str:
    return f"{seconds // 60:.0f}:{int(seconds) % 60:02}"


def tell(message: str) -> None:
    print(f"avcap: {printable(message)}", file=sys.stderr)
