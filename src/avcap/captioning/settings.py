"""Settings of `avcap caption`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat

from avcap.core.settings import Settings


class Cutting(Settings):
    cut: Literal["auto", "scenes", "windows", "none"] = "auto"
    window: Annotated[float, Field(ge=1, le=3600)] = 15.0  # the longest part, in seconds


class Joining(Settings):
    """How the models' n-best lists become one caption."""

    utility: str | None = None  # by default, one model's best caption, or bleu for several models
    weights: tuple[Annotated[float, Field(gt=0)], ...] = ()
    scale: NonNegativeFloat = 1.0
    idf: Path | None = None
