"""Ctrl-C handling for avcap's own processes: the command line and the workflow's jobs."""

import os
import signal
import sys

SHOW_CURSOR = b"\x1b[?25h\n"


def exit_at_once_on_interrupt() -> None:
    """Skip Python's traceback and its wait for worker threads. That is safe because every write is atomic."""

    def leave(*_: object) -> None:
        if sys.__stderr__ and sys.__stderr__.isatty():  # a progress bar may have hidden the cursor
            os.write(sys.__stderr__.fileno(), SHOW_CURSOR)
        os._exit(128 + signal.SIGINT)

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, leave)
