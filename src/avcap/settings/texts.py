"""Settings of the captions that come without videos, and of the memory that retrieves them."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from avcap.core.settings import Settings
from avcap.settings.dataset import Location, Locations


class TextSettings(Settings):
    captions: Locations = ()  # files, URLs or public data sets' names, beside the training clips' own captions
    exact: Annotated[int, Field(ge=100)] = 8000  # captions that SigLIP 2 embeds; the rest's vectors are estimated
    guide: Location = "microsoft/xclip-base-patch32"  # a quicker text encoder, on which the estimate is based


class MemorySettings(Settings):
    nbest: Annotated[int, Field(ge=1, le=2000)] = 1000
    sharpness: PositiveFloat = 2.0  # log odds for each standard deviation of similarity
