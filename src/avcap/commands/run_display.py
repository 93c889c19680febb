"""Showing the workflow's jobs: as a live table in a terminal, and as plain lines anywhere else."""

import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from avcap.core.progress import JobProgress, read_progress

SECONDS_BETWEEN_LINES = 30.0  # of one job's progress, without a terminal
BAR_WIDTH, MIN_WIDTH_FOR_BARS = 14, 100


@dataclass
class RunningJob:
    name: str
    file: Path | None  # where it reports its progress
    is_remote: bool
    started: float = field(default_factory=time.monotonic)

    def progress(self) -> JobProgress:
        found = read_progress(self.file) if self.file else JobProgress()
        return found or JobProgress("queued" if self.is_remote else "")

    def step(self, progress: JobProgress) -> str:
        """The step and the note, without what the job's name already says."""
        parts = [part for part in progress.step.split(", ") if re.split("[:/]", part)[-1] not in self.name]
        return ", ".join(filter(None, [*parts, progress.note]))


def clock(seconds: float) -> str:
    hours, rest = divmod(round(seconds), 3600)
    minutes, seconds = divmod(rest, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def time_left(progress: JobProgress) -> str:
    """A range for training, which may stop early."""
    return " to ".join(dict.fromkeys(map(clock, progress.seconds_left))) + " left" if progress.seconds_left else ""


class PlainDisplay:
    """A line when a job starts or ends, and now and then in between."""

    def __init__(self, console: Console) -> None:
        self.console, self.started = console, time.monotonic()
        self.jobs: dict[int, RunningJob] = {}
        self.done = self.total = 0
        self.failed: dict[int, str] = {}

    @contextmanager
    def shown(self) -> Iterator[None]:
        is_over = threading.Event()

        def remind() -> None:
            while not is_over.wait(SECONDS_BETWEEN_LINES):
                for job in list(self.jobs.values()):
                    progress = job.progress()
                    share = "" if progress.fraction is None else f"{progress.fraction:.0%}"
                    if details := ", ".join(filter(None, [share, job.step(progress), time_left(progress)])):
                        self.event("running", f"{job.name}: {details}")

        threading.Thread(target=remind, daemon=True).start()
        try:
            yield
        finally:
            is_over.set()

    def elapsed(self) -> str:
        return clock(time.monotonic() - self.started)

    def say(self, text: str, style: str = "") -> None:
        self.console.print(Text(text, style), soft_wrap=True)

    def start(self, number: int, job: RunningJob) -> None:
        self.jobs[number] = job
        self.event("started", job.name)

    def finish(self, number: int) -> None:
        if job := self.jobs.pop(number, None):
            self.done += 1
            self.failed.pop(number, None)  # it was retried
            progress = job.progress()
            result = f": {progress.note}" if progress.note else ""
            self.event("done", f"{job.name} ({clock(time.monotonic() - job.started)}){result}", "green")

    def fail(self, number: int, details: str) -> None:
        if job := self.jobs.pop(number, None):
            self.failed[number] = job.name
            if job.is_remote and (error := job.progress().error):
                self.say(f"avcap: {error}")
            self.event("failed", job.name + details, "bold red")

    def event(self, verb: str, text: str, style: str = "") -> None:
        count = f"[{self.done:>{len(str(self.total))}}/{self.total}] "
        self.console.print(Text.assemble((count, "dim"), (f"{verb:<9}", style), text), soft_wrap=True)


class LiveDisplay(PlainDisplay):
    """A row for each running job, below the lines of those that have ended."""

    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self._live = Live(
            console=self.console,
            get_renderable=self.table,
            refresh_per_second=2,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    @contextmanager
    def shown(self) -> Iterator[None]:
        with self._live, self._relaying_output():
            self.console.show_cursor()  # or a kill would leave the shell without one
            yield

    def start(self, number: int, job: RunningJob) -> None:
        self.jobs[number] = job

    def event(self, verb: str, text: str, style: str = "") -> None:
        if self._live.is_started:
            self._live.refresh()  # or the job that has ended would stay in the table for a moment
        super().event(verb, text, style)

    def table(self) -> RenderableType:
        width, height = self.console.size
        jobs = list(self.jobs.values())
        visible = jobs[: max(1, height - 4)]
        rows = [(job, job.progress()) for job in visible]
        table = Table.grid(padding=(0, 2))
        for job, progress in rows:
            cells: list[RenderableType] = [Text(job.name, "bold")]
            if progress.fraction is not None and width >= MIN_WIDTH_FOR_BARS:
                cells.append(ProgressBar(1, progress.fraction, BAR_WIDTH))
            elif width >= MIN_WIDTH_FOR_BARS:
                cells.append("")
            share = "" if progress.fraction is None else f"{progress.fraction:4.0%}"
            timing = time_left(progress) or clock(time.monotonic() - job.started)
            table.add_row(*cells, share, Text(job.step(progress)), Text(timing, "cyan", no_wrap=True))
        hidden = f" ({len(jobs) - len(visible)} not shown)" if len(jobs) > len(visible) else ""
        summary = f"{self.done} of {self.total} jobs done, {len(jobs)} running{hidden}, {self.elapsed()} so far"
        return Group("", table, Text(summary, "dim"))

    @contextmanager
    def _relaying_output(self) -> Iterator[None]:
        """Jobs inherit a pipe in place of the terminal, so that what they print appears above the table, not in it."""
        reading, writing = os.pipe()

        def relay() -> None:
            with os.fdopen(reading, errors="replace") as lines:
                for line in lines:
                    self.console.print(Text.from_ansi(line.rstrip("\n")), soft_wrap=True)

        thread = threading.Thread(target=relay, daemon=True)
        thread.start()
        with ExitStack() as stack:
            stack.callback(thread.join, 1)  # a process that a job left behind may keep the pipe open
            for stream in (sys.stdout, sys.stderr):
                if stream.isatty():
                    terminal = os.dup(stream.fileno())
                    stack.callback(os.close, terminal)
                    stack.callback(os.dup2, terminal, stream.fileno())
                    stack.callback(stream.flush)
                    os.dup2(writing, stream.fileno())
            os.close(writing)
            yield


def open_display(has_colour: bool = True) -> PlainDisplay:
    # Its own copy of stderr, which still reaches the terminal when the original has become a pipe.
    file = os.fdopen(os.dup(sys.stderr.fileno()), "w", encoding=sys.stderr.encoding, errors="replace")
    console = Console(file=file, force_terminal=file.isatty(), no_color=None if has_colour else True)
    return (LiveDisplay if console.is_terminal and not console.is_dumb_terminal else PlainDisplay)(console)
