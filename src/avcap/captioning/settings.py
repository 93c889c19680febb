"""Settings of `avcap caption`."""

from typing import Annotated, Literal

from pydantic import Field

from avcap.core.settings import Settings


class Cutting(Settings):
    cut: Literal["auto", "scenes", "windows", "none"] = "auto"
    window: Annotated[float, Field(ge=1, le=3600)] = 15.0  # the longest part, in seconds
