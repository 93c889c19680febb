"""Finding an encoder by its name."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from avcap.core.errors import UserError, did_you_mean
from avcap.core.settings import validated
from avcap.core.user_classes import import_class
from avcap.encoders.base import AudioEncoder, Encoder, VisualEncoder
from avcap.encoders.hub import PINNED, revision_of

BUILT_IN = {
    "vgg16": "avcap.encoders.vgg16:Vgg16",
    "c3d": "avcap.encoders.c3d:C3d",
    "xclip": "avcap.encoders.xclip:XClip",
    "siglip2": "avcap.encoders.siglip2:Siglip2",
    "whisper": "avcap.encoders.whisper:Whisper",
    "mfcc": "avcap.encoders.mfcc:Mfcc",
    "soundnet": "avcap.encoders.soundnet:SoundNet",
    "boaw": "avcap.encoders.boaw:BagOfAudioWords",
}
IMPORTED = "imported"
NAMES = (*BUILT_IN, IMPORTED)


def make_encoder(name: str, settings: Mapping[str, Any], within: str = "") -> VisualEncoder | AudioEncoder:
    """Build the encoder named by the setting `model`, which defaults to `name`."""
    settings = {"model": name, **settings}
    model = str(settings["model"])
    if _is_hub_model(model, settings) and not _is_described(settings):
        from avcap.encoders.hub_model import describe

        settings = describe(model, settings | {"model": model.rstrip("/")})
    return validated(_encoder_class(str(settings["model"]), settings), settings, within)


def _is_hub_model(model: str, settings: Mapping[str, Any]) -> bool:
    if model in NAMES or model.startswith("timm/") or ":" in model:
        return False
    return "/" in model or _is_described(settings) or Path(model, "config.json").is_file()


def _is_described(settings: Mapping[str, Any]) -> bool:
    """Whether `hub_model.describe` has filled these settings in, so that the model's files are not needed."""
    return "kind" in settings and "weights" in settings and ("rate" in settings or "frames" in settings)


def _encoder_class(model: str, settings: Mapping[str, Any]) -> type[Any]:
    """`model` is a built-in name, a hub name, a folder, or the import path of a user's class, as `module:Class`."""
    is_audio = settings.get("kind") == "audio"
    if _is_hub_model(model, settings):
        path = f"avcap.encoders.hub_model:{'HubAudio' if is_audio else 'HubVisual'}"
    elif model == IMPORTED:
        path = f"avcap.encoders.imported:{'ImportedAudio' if is_audio else 'ImportedVideo'}"
    else:
        path = "avcap.encoders.timm_image:TimmImage" if model.startswith("timm/") else BUILT_IN.get(model, model)
    if ":" not in path:
        raise UserError(
            f"There is no encoder {model!r}.{did_you_mean(model, NAMES)} "
            f"Choose {', '.join(NAMES)}, a hub model as ORG/NAME, a model's folder, or module:Class."
        )
    found = import_class(path, Encoder, "encoder")
    if not issubclass(found, VisualEncoder | AudioEncoder):
        raise UserError(f"{model!r} is not a subclass of VisualEncoder or AudioEncoder from avcap.encoders.base.")
    return found


def encoder_from_features(settings: Mapping[str, Any]) -> VisualEncoder | AudioEncoder:
    """The inverse of `Encoder.feature_settings`."""
    own = {key: value for key, value in settings.items() if key not in ("version", "precision", "hub_revision")}
    encoder, revision = make_encoder(settings["model"], own), settings.get("hub_revision")
    if revision and encoder.hub_name and revision != PINNED.get(encoder.hub_name):
        return encoder.model_copy(update={"weights": f"{encoder.hub_name.partition('@')[0]}@{revision}"})
    return encoder


def with_revision(entry: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of a captioner's input entry, whose `features` also record the hub commit of the encoder."""
    name = encoder_from_features(entry["features"]).hub_name
    return {**entry, "features": entry["features"] | ({"hub_revision": revision_of(name)} if name else {})}
