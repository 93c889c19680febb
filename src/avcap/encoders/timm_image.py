"""Image models from timm, by name: a pooled vector for each frame."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from avcap.encoders.base import HubEncoder, VisualEncoder, VisualNetwork
from avcap.encoders.hub import hub_folder

if TYPE_CHECKING:
    from torch import Tensor

    from avcap.kernels.runtime import Runtime


class TimmImage(HubEncoder, VisualEncoder):
    weights: str | None = None  # a hub name or a folder; by default, `model`

    def folder(self) -> Path:
        return hub_folder(self.weights or self.model, "config.json", "model.safetensors")

    def load(self, runtime: Runtime) -> VisualNetwork:
        import timm
        import torch

        from avcap.encoders.pixels import normalise, resizer
        from avcap.kernels.layers import speed_up_linear_layers

        network: Any = timm.create_model(f"local-dir:{self.folder()}", pretrained=True, num_classes=0).eval()
        # Batch normalisation stays in float32, because rounding its statistics is the largest source of error.
        exact = {
            module: {name: tensor.to(runtime.device, copy=True) for name, tensor in module.state_dict().items()}
            for module in network.modules()
            if isinstance(module, torch.nn.BatchNorm2d)
        }
        network.to(runtime.device, runtime.dtype, memory_format=torch.channels_last)
        for module, state in exact.items():
            module.load_state_dict(state, assign=True)
        if runtime.dtype == torch.float32:
            speed_up_linear_layers(network, runtime)
        data_config = timm.data.resolve_model_data_config(network)
        crop = data_config["input_size"][1:]
        size = [int(side / data_config["crop_pct"]) for side in crop]
        keeps_shape = data_config["crop_mode"] != "squash" and size[0] == size[1]
        resize = resizer(size[0] if keeps_shape else size, crop, data_config["interpolation"])

        def embed(windows: Tensor) -> Tensor:
            frames = normalise(windows[:, 0], data_config["mean"], data_config["std"], runtime.dtype)
            return network(frames.contiguous(memory_format=torch.channels_last))

        width = getattr(network, "head_hidden_size", network.num_features)
        return VisualNetwork(width, resize, embed, is_thread_safe=True)
