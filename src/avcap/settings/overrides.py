"""Settings given as KEY=VALUE on the command line."""

from collections.abc import Iterable, Mapping
from typing import Any

from avcap.core.errors import UserError
from avcap.settings.files import parse_yaml


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Nested settings from dotted keys. A value may be a YAML list or mapping, or `null`.

    All else stays text until the setting's own type reads it, so `1e-4` is a number and the name `007` is not.
    """
    settings: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not (key.strip() and equals):
            raise UserError(f"--set takes KEY=VALUE, not {assignment!r}.")
        is_yaml = text.lstrip().startswith(("[", "{")) or text == "null"
        value = parse_yaml(text, f"The value of {key}") if is_yaml else text
        settings = merged(settings, undotted({key.strip(): value}))
    return settings


def undotted(settings: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in settings.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        nested = merged(nested, value)
    return nested


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in changes.items():
        both_nested = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both_nested else value
    return result
