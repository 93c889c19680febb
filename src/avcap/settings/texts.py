"""Settings of the text that is learnt from without videos, and of a memory made of it."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from avcap.core.settings import Settings
from avcap.settings.dataset import Location, Locations


class TextSettings(Settings):
    captions: Locations = ()  # files, URLs or public data sets' names, beside the training clips' own captions
    exact: Annotated[int, Field(ge=100)] = 8000  # how many captions SigLIP 2 reads; the rest are estimated
    guide: Location = "microsoft/xclip-base-patch32"  # the weights whose quicker tower the estimate starts from


class MemorySettings(Settings):
    nbest: Annotated[int, Field(ge=1, le=2000)] = 1000
    sharpness: PositiveFloat = 2.0  # log odds for each standard deviation of similarity
