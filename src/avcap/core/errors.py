"""Errors that the user can fix. They are shown as one message, never as a traceback."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import islice


class UserError(Exception):
    """Bad input or settings. The message names the cause and, where it can, the fix."""


def some(names: Collection[str], most: int = 5) -> str:
    """A few of `names` for a message, with a count of the rest."""
    shown = ", ".join(repr(name) for name in islice(names, most))
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A hint to append to a message about a misspelt `word`; empty if nothing is close."""
    close = get_close_matches(word, list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""
