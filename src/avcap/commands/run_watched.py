"""Snakemake's command line, with avcap's display in place of its messages. `avcap run` starts this module.

It runs inside Snakemake's process, so signals and the exit status are Snakemake's own. It learns about jobs from the
events in Snakemake's log records, which are the interface for its logger plugins.
"""

import io
import logging
import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, redirect_stderr, suppress
from typing import Any

from snakemake.cli import args_to_api, parse_args
from snakemake.exceptions import print_exception
from snakemake.logging import logger

from avcap.commands.run_display import PlainDisplay, RunningJob, open_display
from avcap.core.errors import some
from avcap.core.progress import progress_file

# Options that ask for Snakemake's own output, or that need the terminal.
OWN_OUTPUT = (
    "dryrun",
    "verbose",
    "printshellcmds",
    "show_failed_logs",
    "logger",
    "debug",
    "debug_dag",
    "edit_notebook",
)
# Until the first job starts, only these known messages are hidden: any other may be what the user asked for.
PREAMBLE = (
    "Using shell",
    "Assuming ",
    "host: ",
    "Building DAG",
    "Conda environments: ignored",
    "Select jobs",
    "Workflow defines that rule",
    "SLURM run ID",
)
PREAMBLE_EVENTS = ("workflow_started", "resources_info", "run_info")
# After a failure, these only repeat that there was one.
REPEATS = ("Exiting because a job execution failed", "At least one job did not complete")
FAILED_SCRIPT = re.compile(
    r"CalledProcessError in file .*\.snakemake/scripts/.*?' (returned|died) (.*?)\.$", re.S | re.M
)
KILLED = re.compile(r"SIGKILL|status 137")


def job_name(rule: str, wildcards: Mapping[str, str], shows_dataset: bool) -> str:
    """Such as "train vgg16+mfcc", or "features vgg16 2of8"."""
    values = [
        re.sub(r"-[0-9a-f]{8}\b", "", value)  # the digest of an encoder's settings
        for key, value in wildcards.items()
        if value not in ("models", "1of1") and key != "dataset"
    ]
    dataset = [f"[{wildcards['dataset']}]"] if shows_dataset and "dataset" in wildcards else []
    return " ".join([re.sub("_(shard|system)$", "", rule).replace("_", " "), *values, *dataset])


class Watcher(logging.Filter):
    """Passes each record on to Snakemake's log file, and to the display in place of Snakemake's stream handler."""

    def __init__(self, display: PlainDisplay) -> None:
        super().__init__()
        self.display, self.showing = display, ExitStack()
        self.has_started = self.was_interrupted = False
        self.datasets: set[str] = set()
        self.log_file = ".snakemake/log"

    def filter(self, record: logging.LogRecord) -> bool:
        for handler in logger.handlers:  # Snakemake adds these as it goes
            if isinstance(handler, logging.FileHandler):
                self.log_file = handler.baseFilename
            elif isinstance(handler, logging.StreamHandler):
                handler.setLevel(logging.CRITICAL + 1)
        # A display that cannot be written, as after `| head`, must not stop the workflow.
        with suppress(OSError, SystemExit):
            self._show(getattr(record, "event", None), record)
        return True

    def _show(self, event: str | None, record: Any) -> None:
        text = "" if record.msg is None else record.getMessage()
        if event == "job_started" and not self.has_started:
            self.has_started = True
            self.showing.enter_context(self.display.shown())
        elif event == "run_info":
            self.display.total = record.stats["total"]
        elif event == "job_info":
            self._start(record)
        elif event == "job_finished":
            self.display.finish(record.job_id)
        elif event == "progress" and record.done >= record.total:
            self.showing.close()  # before the workflow prints its table
            self.display.done = self.display.total = record.total
            self.display.event("finished", f"in {self.display.elapsed()}", "green")
        elif event == "progress":  # a checkpoint can add jobs
            self.display.done, self.display.total = record.done, record.total
        elif event == "job_error" and not self.was_interrupted:
            reason = f": {record.rule_msg.strip().rstrip('.')}" if record.rule_msg else ""
            self.display.fail(record.jobid, reason + (f". See {', '.join(record.log)}" if record.log else ""))
        elif text.startswith(("Terminating processes", "Will exit after")):
            self._interrupt(text)
        elif record.levelno >= logging.WARNING and event not in ("job_error", "group_error"):
            self._complain(text, "red" if record.levelno > logging.WARNING else "yellow")
        elif text and not self.has_started and event not in PREAMBLE_EVENTS and not text.startswith(PREAMBLE):
            self.display.say(text)

    def _start(self, record: Any) -> None:
        if not (record.output or record.log or record.shellcmd):  # a target, which only names other jobs' results
            return
        file = progress_file(record.log[0]) if record.log else None
        if file:
            file.unlink(missing_ok=True)
        self.datasets.update(value for key, value in record.wildcards.items() if key == "dataset")
        name = job_name(record.rule_name, record.wildcards, len(self.datasets) > 1)
        self.display.start(record.jobid, RunningJob(name, file, not record.local))

    def _interrupt(self, text: str) -> None:
        if text.startswith("Terminating"):
            self.was_interrupted = True
            self.showing.close()
        else:
            self.display.say(text, "yellow")

    def _complain(self, text: str, style: str) -> None:
        # A script prints its own cause. Snakemake adds only the command line and the exit status.
        if failed := FAILED_SCRIPT.search(text):
            if KILLED.search(failed[2]):
                self.display.say("avcap: a job was killed, most likely because memory ran out.", style)
            elif failed[2] not in ("non-zero exit status 1", "non-zero exit status 130"):
                self.display.say(f"avcap: a job {failed[1]} {failed[2]}.", style)
        elif text.strip() and not any(repeat in text for repeat in REPEATS):
            self.display.say(text, style)

    def close(self, has_succeeded: bool) -> None:
        self.showing.close()
        if self.was_interrupted:
            self.display.say(f"Stopped after {self.display.elapsed()}. The same command resumes.")
        elif self.has_started and not has_succeeded:
            cause = f", since {some(list(self.display.failed.values()))} failed" if self.display.failed else ""
            self.display.say(f"The run did not finish{cause}. Snakemake's log: {os.path.relpath(self.log_file)}")


def wants_own_output(options: Any, arguments: Sequence[str]) -> bool:
    # Our profile sets `quiet` too, so only the command line shows that the user asked for it.
    is_quiet = any(argument.startswith(("-q", "--quiet")) for argument in arguments)
    return is_quiet or any(getattr(options, name, None) for name in OWN_OUTPUT)


def main(arguments: list[str]) -> int:
    watcher, has_succeeded, printed = None, False, io.StringIO()
    try:
        try:
            with redirect_stderr(printed):  # a line about the profiles, or what is wrong with the arguments
                parser, options = parse_args(arguments)
            if not wants_own_output(options, arguments):
                logger.addFilter(watcher := Watcher(open_display(not options.nocolor)))
        finally:
            sys.stderr.write("" if watcher else printed.getvalue())
        has_succeeded = args_to_api(options, parser)
    except Exception as error:
        print_exception(error)
    finally:
        if watcher:
            with suppress(OSError):
                watcher.close(has_succeeded)
    return 0 if has_succeeded else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
