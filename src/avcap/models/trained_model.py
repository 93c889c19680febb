"""A trained captioner and its folder, which holds everything needed to caption a new video."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save

from avcap.core.atomic import atomic_path, write_text
from avcap.core.errors import UserError
from avcap.core.settings import Settings
from avcap.models.attention import AttentionCaptioner
from avcap.models.captioner import Captioner
from avcap.models.show_and_tell import ShowAndTell
from avcap.models.user_decoder import UserDecoderCaptioner
from avcap.models.user_fusion import UserFusionCaptioner
from avcap.models.vocabulary import Vocabulary
from avcap.settings.captioner import ModelSettings, Reading

FORMAT_VERSION = 1
WEIGHTS, DESCRIPTION = "model.safetensors", "model.json"
# By the built-in decoder's name, or by the role of the user's own class.
CAPTIONERS: dict[str, type[Captioner]] = {
    "attention": AttentionCaptioner,
    "show_and_tell": ShowAndTell,
    "fusion": UserFusionCaptioner,
    "decoder": UserDecoderCaptioner,
}


class Input(Settings):
    name: str
    width: int  # of the stored features
    features: dict[str, Any]  # the encoder's settings
    reading: Reading


@dataclass(frozen=True)
class TrainedModel:
    inputs: list[Input]
    vocabulary: Vocabulary
    captioner: Captioner

    @classmethod
    def untrained(cls, inputs: list[Input], vocabulary: Vocabulary, settings: ModelSettings) -> "TrainedModel":
        kind = CAPTIONERS[next(iter(settings.user_classes), settings.decoder)]
        return cls(inputs, vocabulary, kind([(x.width, x.reading) for x in inputs], len(vocabulary), settings))

    @classmethod
    def load(cls, folder: Path, device: torch.device | str = "cpu") -> "TrainedModel":
        description = json.loads((folder / DESCRIPTION).read_text(encoding="utf-8"))
        if description["format_version"] > FORMAT_VERSION:
            raise UserError(f"{folder} was written by a newer avcap. Upgrade avcap to read it.")
        inputs = [Input(**entry) for entry in description["inputs"]]
        model = cls.untrained(inputs, Vocabulary(description["vocabulary"]), ModelSettings(**description["model"]))
        model.captioner.load_state_dict(load_file(folder / WEIGHTS))
        model.captioner.to(device).eval()
        return model

    def save(self, folder: Path, training: dict[str, Any]) -> None:
        description = {
            "format_version": FORMAT_VERSION,
            "inputs": [entry.model_dump() for entry in self.inputs],
            "model": self.captioner.settings.model_dump(),
            **self.captioner.settings.code_key(),
            "training": training,
            "vocabulary": self.vocabulary.words,
        }
        weights = {name: x.cpu().clone().contiguous() for name, x in self.captioner.state_dict().items()}
        with atomic_path(folder / WEIGHTS) as temporary:
            temporary.write_bytes(save(weights))
        write_text(folder / DESCRIPTION, json.dumps(description, indent=1, ensure_ascii=False) + "\n")
