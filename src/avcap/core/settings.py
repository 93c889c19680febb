"""What all settings share."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from avcap.core.errors import UserError, did_you_mean


class Settings(BaseModel):
    """Frozen, and strict about keys: a misspelt one is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


def _folder_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    if not re.fullmatch(r"\w[\w.+-]{0,199}", name):
        raise ValueError(f"{name!r} names a folder, so use only letters, digits, '.', '+', '_' and '-'")
    return name


Name = Annotated[str, AfterValidator(_folder_name)]
S = TypeVar("S", bound=Settings)


def validated(kind: type[S], values: Mapping[str, Any], within: str = "") -> S:
    """Settings from what a user wrote, under the dotted key `within`. The first fault is reported, in one line."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
    keys, known = _follow(kind, fault["loc"])
    key = ".".join([within, *keys] if within else keys)
    if fault["type"] == "extra_forbidden":
        raise UserError(f"There is no setting {key}.{did_you_mean(keys[-1], known)}")
    if fault["type"] == "value_error":
        raise UserError(f"{key + ': ' if key else ''}{fault['ctx']['error']}")
    if fault["type"] == "missing":
        raise UserError(f"The setting {key} is needed.")
    raise UserError(f"{key} cannot be {fault['input']!r}. {fault['msg']}.")


def _follow(kind: type[Settings], location: tuple[int | str, ...]) -> tuple[list[str], list[str]]:
    """The path of keys to the faulty setting, and the valid keys at its level."""
    keys = [str(key) for key in location if "[" not in str(key)]  # pydantic adds the names of a union's members
    for key in keys[:-1]:
        annotation = kind.model_fields[key].annotation if key in kind.model_fields else None
        nested = [x for x in (annotation, *get_args(annotation)) if isinstance(x, type) and issubclass(x, Settings)]
        kind = nested[0] if nested else kind
    return keys, list(kind.model_fields)
