"""Opening a model folder. It may come from anyone, so nothing in it is taken on trust."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, NonNegativeFloat

from avcap.core.errors import UserError
from avcap.core.fingerprints import file_digest
from avcap.core.settings import Settings, validated
from avcap.encoders.catalog import encoder_from_features
from avcap.pretrained.address import ServerUrl
from avcap.pretrained.prompts import FrameCount, Length, Prompt, Prompting
from avcap.systems.planning import AnyEncoder

if TYPE_CHECKING:
    from avcap.models.batch import ClipFeatures

DESCRIPTION, FORMAT_VERSION = "system.json", 1


class OpenOptions(Settings):
    """The options of `avcap caption` that change how a system captions. None leaves a setting as the folder has it."""

    trust_code: bool = False
    beam: int | None = None
    utility: str | None = None  # this and the next three are for late fusion
    weights: tuple[Annotated[float, Field(gt=0)], ...] = ()
    scale: NonNegativeFloat | None = None
    idf: Path | None = None
    prompt: Prompt | None = None  # this and the next three are for pretrained captioners
    length: Length | None = None
    frames: FrameCount | None = None
    server: ServerUrl | None = None

    def prompting(self, stored: Mapping[str, Any] | None = None) -> Prompting:
        given = self.model_dump(include=set(Prompting.model_fields), exclude_none=True)
        return validated(Prompting, {**(stored or {}), **given})

    def for_members(self) -> "OpenOptions":
        return self.model_copy(update={"utility": None, "weights": (), "scale": None, "idf": None})

    def fusion_key(self) -> dict[str, Any]:
        """The options of late fusion, for the key of finished work."""
        scale, idf = 1.0 if self.scale is None else self.scale, self.idf and file_digest(self.idf)
        return {"utility": self.utility, "weights": self.weights, "scale": scale, "idf": idf}

    def check_trust(self, folder: Path, what: str, name: str) -> None:
        if ":" in name and not self.trust_code:
            raise UserError(
                f"The model in {folder} needs the {what} {name!r}, and importing that runs Python code. "
                "If you trust it, add --trust-code."
            )


def read_description(folder: Path, name: str) -> dict[str, Any]:
    description = json.loads((folder / name).read_bytes())
    if description["format_version"] > FORMAT_VERSION:
        raise UserError(f"{folder} was written by a newer avcap. Upgrade avcap to read it.")
    return description


def stored_encoder(folder: Path, features: Mapping[str, Any], options: OpenOptions) -> AnyEncoder:
    """The encoder that a model learnt from. A later version of it still serves, but the user is told."""
    name = str(features["model"])
    options.check_trust(folder, "encoder", name)
    try:
        encoder = encoder_from_features(features)
    except UserError as error:
        raise UserError(f"The model in {folder} cannot be used. {error}") from error
    learnt = f"The model in {folder} learnt from version {features['version']} of {name!r}"
    if features["version"] > encoder.version:
        raise UserError(f"{learnt}, and only version {encoder.version} is installed. Upgrade it.")
    if features["version"] < encoder.version:
        print(f"avcap: {learnt}. With version {encoder.version}, its captions may differ.", file=sys.stderr)
    return encoder


def checked_widths(folder: Path, features: "ClipFeatures", widths: Sequence[tuple[str, int]]) -> "ClipFeatures":
    """`features`, if each encoder's vectors are as wide as those that the model learnt from."""
    for (name, width), vectors in zip(widths, features, strict=True):
        if vectors is not None and vectors.shape[1] != width:
            raise UserError(
                f"The model in {folder} reads {width} values a vector from {name!r}, which gives {vectors.shape[1]}."
            )
    return features
