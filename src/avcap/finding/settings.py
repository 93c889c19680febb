"""The options of `avcap find`."""

from pydantic import PositiveInt

from avcap.core.settings import Settings
from avcap.encoders.siglip2 import Siglip2
from avcap.hearing.weights import SPEECH_MODEL

FRAME_STRIDE = 48  # one frame is embedded for every two seconds


class FindSettings(Settings):
    top: PositiveInt = 10
    no_speech: bool = False
    language: str | None = None  # of the speech; None detects it
    speech_model: str = SPEECH_MODEL
    weights: str = Siglip2(model="siglip2").weights

    @property
    def encoder(self) -> Siglip2:
        return Siglip2(model="siglip2", weights=self.weights, window=FRAME_STRIDE, stride=FRAME_STRIDE)
