"""Ctrl-C in a process of our own."""

import os
import signal
import sys

INTERRUPTED = 128 + signal.SIGINT
SHOW_CURSOR = b"\x1b[?25h\n"


def exit_at_once_on_interrupt() -> None:
    """Python would print a traceback, and wait for each thread's clip. All our files are safe against a kill."""

    def leave(*_: object) -> None:
        if sys.__stderr__ and sys.__stderr__.isatty():  # a progress bar may have hidden it
            os.write(sys.__stderr__.fileno(), SHOW_CURSOR)
        os._exit(INTERRUPTED)

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, leave)
