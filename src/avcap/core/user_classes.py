"""Importing a class that the user names as `module:Class`."""

import sys
from pkgutil import resolve_name
from typing import TypeVar

from avcap.core.errors import UserError

T = TypeVar("T")


def import_class(path: str, base: type[T], what: str) -> type[T]:
    """The subclass of `base` at `path`. `what` names its role in error messages, such as "metric"."""
    if not path.startswith("avcap.") and "" not in sys.path:
        sys.path.append("")  # a user's module is most often in the working folder
    try:
        found = resolve_name(path)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise UserError(f"Cannot import the {what} {path!r}: {error}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UserError(f"{path!r} is not a subclass of {base.__name__} from {base.__module__}.")
    return found
