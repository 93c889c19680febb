"""Progress bars. They are shown only on a terminal."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

T = TypeVar("T")


def track(items: Iterable[T], total: int, description: str) -> Iterator[T]:
    # A job's output goes to its log, but its bar belongs on the terminal.
    console = Console(file=sys.__stderr__)
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
        redirect_stderr=False,
        refresh_per_second=2,
    ) as progress:
        yield from progress.track(items, total, description=description)
