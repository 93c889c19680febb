"""Encoders for transformers' image, video and audio models, given by hub name or folder.

`describe` copies what planning needs from a model's JSON files into the encoder's settings, which are then stored.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, PositiveInt

from avcap.core.errors import UserError
from avcap.encoders.base import AudioEncoder, AudioNetwork, HubEncoder, VisualEncoder, VisualNetwork
from avcap.encoders.hub import config_of, first_file, model_folder, read_json
from avcap.encoders.xclip import XClip, load_xclip, vision_config
from avcap.settings.hardware import Hardware

if TYPE_CHECKING:
    from avcap.kernels.runtime import Runtime

PROCESSOR_FILES = ("preprocessor_config.json", "video_preprocessor_config.json", "processor_config.json")
TUNED = {"siglip": "siglip2", "siglip_vision_model": "siglip2", "whisper": "whisper"}  # model type -> our encoder
# Audio models that return one vector for a whole chunk of sound, and their longest chunk in seconds.
POOLING = {
    "audio-spectrogram-transformer": lambda processor: processor.get("max_length", 1024) / 100,
    "clap": lambda processor: processor.get("max_length_s", 10),
}


def describe(name: str, given: dict[str, Any]) -> dict[str, Any]:
    """The encoder settings for the model `name`: those that the user has `given`, completed from its files."""
    if fixed := given.keys() & {"kind", "rate", "frames"}:
        raise UserError(f"`{min(fixed)}` cannot be set for {name}, since the model decides it.")
    weights = str(given.get("weights") or name)
    config, given = config_of(weights), given | {"weights": weights}
    kind = str(config.get("model_type"))
    if "pretrained_cfg" in config:
        return given | {"model": f"timm/{config.get('architecture')}"}
    if kind in TUNED:
        return given | {"model": TUNED[kind]}
    if "model_type" not in config:
        raise UserError(f"{name} is no model of transformers or timm: its config.json has no model_type.")

    processor = _processor_config(weights)
    if "sampling_rate" in processor:
        defaults: dict[str, Any] = {}
        if kind in POOLING:
            defaults = {"seconds": POOLING[kind](processor), "frames_per_vector": 1}
        if defaults and isinstance(given.get("seconds"), int | float) and given["seconds"] > defaults["seconds"]:
            raise UserError(f"{name} takes at most {defaults['seconds']:g} `seconds` at a time.")
        return defaults | given | {"kind": "audio", "rate": processor["sampling_rate"]}
    if kind == "xclip":
        defaults = {key: XClip.model_fields[key].default for key in ("window", "stride")}
        return defaults | given | {"kind": "video", "frames": vision_config(config)["num_frames"]}
    if frames := config.get("num_frames") or config.get("frames_per_clip") or config.get("video_size", [0])[0]:
        return {"window": 64, "stride": 64} | given | {"kind": "video", "frames": frames}
    return given | {"kind": "image", "frames": 1}


def _processor_config(weights: str) -> dict[str, Any]:
    try:
        found = read_json(first_file(weights, PROCESSOR_FILES))
    except UserError as error:
        raise UserError(f"{weights} has no preprocessing for images, video or sound. {error}") from error
    return found.get("feature_extractor") or found


class _FromHub(HubEncoder):
    weights: str

    def fetch(self) -> None:
        self.load(Hardware(device="cpu").start())  # type: ignore[attr-defined]

    def folder(self) -> Path:
        return model_folder(self.weights, first_file(self.weights, PROCESSOR_FILES).name)


class HubVisual(_FromHub, VisualEncoder):
    kind: Literal["image", "video"]
    frames: Annotated[int, Field(ge=1, le=1024)]

    @property
    def frames_per_window(self) -> int:  # type: ignore[override]
        return self.frames

    def load(self, runtime: Runtime) -> VisualNetwork:
        from avcap.encoders.hub_networks import explained, visual_network

        folder = self.folder()
        if config_of(self.weights).get("model_type") == "xclip":
            return load_xclip(folder, runtime)
        with explained(self.weights):
            return visual_network(folder, self.frames if self.kind == "video" else None, runtime)


class HubAudio(_FromHub, AudioEncoder):
    kind: Literal["audio"]
    rate: Annotated[int, Field(ge=1000, le=384_000)]
    seconds: Annotated[float, Field(ge=0.1, le=600)] = 20  # the longest chunk that the network is given
    frames_per_vector: PositiveInt = 10

    @property
    def rate_hz(self) -> int:  # type: ignore[override]
        return self.rate

    def load(self, runtime: Runtime | None) -> AudioNetwork:
        from avcap.encoders.hub_networks import audio_network, explained

        assert runtime is not None
        folder = self.folder()
        with explained(self.weights):
            return audio_network(folder, self.rate, self.seconds, self.frames_per_vector, runtime)
