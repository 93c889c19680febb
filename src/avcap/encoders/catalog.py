"""Finding an encoder by its name."""

import sys
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from avcap.encoders.base import AudioEncoder, VisualEncoder
from avcap.errors import UserError, did_you_mean
from avcap.settings.base import validated

BUILT_IN = {
    "vgg16": "avcap.encoders.timm_image:Vgg16",
    "c3d": "avcap.encoders.c3d:C3d",
    "xclip": "avcap.encoders.xclip:XClip",
    "siglip2": "avcap.encoders.siglip2:Siglip2",
    "whisper": "avcap.encoders.whisper:Whisper",
    "mfcc": "avcap.encoders.mfcc:Mfcc",
    "soundnet": "avcap.encoders.soundnet:SoundNet",
    "boaw": "avcap.encoders.boaw:BagOfAudioWords",
}


def make_encoder(name: str, settings: Mapping[str, Any], within: str = "") -> VisualEncoder | AudioEncoder:
    """The encoder that the setting `model` names, or else `name`."""
    settings = {"model": name, **settings}
    return validated(_encoder_class(str(settings["model"])), settings, within)


def _encoder_class(model: str) -> type[Any]:
    """`model` is a built-in name, `timm/NAME`, or the import path of a user's class, as `module:Class`."""
    path = "avcap.encoders.timm_image:TimmImage" if model.startswith("timm/") else BUILT_IN.get(model, model)
    if ":" not in path:
        raise UserError(
            f"There is no encoder {model!r}.{did_you_mean(model, BUILT_IN)} "
            f"Choose {', '.join(BUILT_IN)}, timm/NAME or module:Class."
        )
    if ":" in model and "" not in sys.path:
        sys.path.append("")  # a user's module is most often in the working folder
    try:
        found = resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"Cannot import the encoder {model!r}: {error}") from error
    if not (isinstance(found, type) and issubclass(found, VisualEncoder | AudioEncoder)):
        raise UserError(f"{model!r} is not a subclass of VisualEncoder or AudioEncoder from avcap.encoders.base.")
    return found


def encoder_from_features(settings: Mapping[str, Any]) -> VisualEncoder | AudioEncoder:
    """The inverse of `Encoder.feature_settings`."""
    return make_encoder(settings["model"], {k: v for k, v in settings.items() if k not in ("version", "precision")})
