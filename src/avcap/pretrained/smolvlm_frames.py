"""SmolVLM's vision tower, as an encoder like any other. Planning reads it, so torch is imported late."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pydantic import PositiveInt

from avcap.core.errors import UserError
from avcap.encoders.base import VisualEncoder, VisualNetwork
from avcap.encoders.hub import hub_folder

if TYPE_CHECKING:
    from avcap.kernels.runtime import Runtime
    from avcap.pretrained.smolvlm_network import Network

DEFAULT_WEIGHTS = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
FILES = ("config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


class SmolVlmFrames(VisualEncoder):
    """For each of a few frames, the embeddings that stand for it in the prompt, end to end."""

    weights: str
    stride: PositiveInt = 1
    max_vectors: PositiveInt | None = 4

    may_use_hub: ClassVar[bool] = True
    keeps_shape: ClassVar[bool] = False

    def fetch(self) -> None:
        self._folder()

    def _folder(self) -> Path:
        folder = hub_folder(self.weights, *FILES)
        try:
            if json.loads((folder / "config.json").read_bytes())["model_type"] == "smolvlm":
                return folder
        except (ValueError, LookupError, TypeError):
            pass
        raise UserError(f"{self.weights} is neither a trained system nor a SmolVLM2 model.")

    def network(self, runtime: Runtime) -> Network:
        from avcap.pretrained.smolvlm_network import load_network

        return load_network(self._folder(), runtime)

    def load(self, runtime: Runtime) -> VisualNetwork:
        import numpy as np
        import torch
        from PIL import Image

        network = self.network(runtime)

        def resize(frame: torch.Tensor) -> torch.Tensor:
            image = Image.fromarray(frame.permute(1, 2, 0).numpy())
            square = image.resize((network.side, network.side), Image.Resampling.LANCZOS)
            return torch.from_numpy(np.array(square)).permute(2, 0, 1)

        def embed(windows: torch.Tensor) -> torch.Tensor:
            return network.see(windows[:, 0]).flatten(1)

        return VisualNetwork(network.width, resize, embed, is_thread_safe=True)
