"""The contract for encoders.

An encoder is its settings plus `load`, which returns the network. The workflow reads the settings while it plans, and
planning must be quick, so torch and other heavy libraries are imported only inside `load`.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import PositiveInt, model_validator

from avcap.core.code_identity import code_identity
from avcap.core.fingerprints import content_of, folder_content
from avcap.encoders.hub import PINNED, revision_of
from avcap.settings.captioner import Reading
from avcap.settings.hardware import Precision

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor

    from avcap.kernels.runtime import Runtime
    from avcap.media.samples import Samples


class Encoder(Reading):
    model: str

    version: ClassVar[int] = 1  # increase it when a code change alters the vectors
    is_network: ClassVar[bool] = True  # if not, it needs no weights, device or precision
    may_use_hub: ClassVar[bool] = False  # if so, `weights` is a hub name or a folder

    def feature_settings(self, precision: Precision) -> dict[str, Any]:
        """Everything that determines the vectors. Stored features are keyed by it."""
        settings = {**self.model_dump(mode="json", exclude=set(Reading.model_fields)), "version": self.version}
        return settings | ({"precision": precision} if self.is_network else {})

    @property
    def reading(self) -> Reading:
        return Reading(**self.model_dump(include=set(Reading.model_fields)))

    def reading_key(self) -> dict[str, Any]:
        """Two settings count only if they are changed, so that models stored without them keep their keys."""
        optional = {"assignment_share", "augment"}
        return self.reading.model_dump(exclude=optional) | self.model_dump(include=optional, exclude_defaults=True)

    def augmented(self, vectors: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A random variation of a training clip's vectors, for which its captions still hold. `augment` turns it on."""
        raise NotImplementedError

    @model_validator(mode="after")
    def _can_augment(self) -> Self:
        if self.augment and type(self).augmented is Encoder.augmented:
            raise ValueError(f"{self.model} has no augmentation, so `augment` must be false.")
        return self

    @property
    def hub_name(self) -> str | None:
        """None unless the weights come from the hub."""
        name = getattr(self, "weights", None) or self.model
        return name if self.may_use_hub and not Path(name).exists() else None

    def weights_identity(self) -> str:
        """A fingerprint of what the settings only refer to: the weights, and the code of a user's own encoder."""
        weights, found = getattr(self, "weights", None) and Path(self.weights), ""  # type: ignore[attr-defined]
        if self.hub_name:
            found = "" if self.hub_name in PINNED else revision_of(self.hub_name)
        elif weights and weights.is_dir():
            found = folder_content(weights)
        elif weights and weights.is_file():
            found = content_of(weights)
        return found + code_identity(type(self))

    def fetch(self) -> None:
        """Download and check the weights, so that `load` can work offline."""


class HubEncoder(Encoder):
    may_use_hub: ClassVar[bool] = True

    @abstractmethod
    def folder(self) -> Path:
        """The local folder with the model's files, which are downloaded if need be."""

    def fetch(self) -> None:
        self.folder()


@dataclass(frozen=True)
class VisualNetwork:
    width: int
    resize: Callable[[Tensor], Tensor]  # takes one uint8 frame, (3, height, width); runs in the decoding threads
    embed: Callable[[Tensor], Tensor]  # resized frames, (windows, frames, 3, height, width) -> (windows, width)
    is_thread_safe: bool = False  # if True, each core embeds a batch of its own, which is faster


class VisualEncoder(Encoder):
    """Gives a vector for each window of frames. Frames are counted at 24 a second."""

    window: PositiveInt = 1
    stride: PositiveInt = 16
    max_vectors: PositiveInt | None = None

    modality: ClassVar[str] = "video"
    frames_per_window: ClassVar[int] = 1  # spread evenly over the window
    keeps_shape: ClassVar[bool] = True  # False if `resize` squashes any frame to one size, whatever its aspect ratio

    @abstractmethod
    def load(self, runtime: Runtime) -> VisualNetwork: ...


@dataclass(frozen=True)
class AudioNetwork:
    width: int
    embed: Callable[[Samples], np.ndarray]  # returns (time, width), with at least one vector
    precision: str = "float32"


class AudioEncoder(Encoder):
    modality: ClassVar[str] = "audio"
    rate_hz: ClassVar[int] = 16_000
    channel: ClassVar[Literal["mix", "first"]] = "mix"

    @abstractmethod
    def load(self, runtime: Runtime | None) -> AudioNetwork:
        """`runtime` is None unless the encoder `is_network`."""
