"""fc7 of torchvision's ImageNet VGG-16, on the whole frame rescaled to 224 by 224, as in the paper."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

from avcap.encoders.base import VisualNetwork
from avcap.encoders.hub import read_json, tensor_reader
from avcap.encoders.timm_image import TimmImage

if TYPE_CHECKING:
    from torch import Tensor

    from avcap.kernels.runtime import Runtime

BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))  # indices in `features`


class Vgg16(TimmImage):
    weights: str | None = "timm/vgg16.tv_in1k"

    keeps_shape: ClassVar[bool] = False

    def load(self, runtime: Runtime) -> VisualNetwork:
        import torch

        from avcap.encoders.pixels import normalise, resizer
        from avcap.encoders.transformer import Checkpoint
        from avcap.kernels.convolutions import convolution, max_pool

        folder, resize = self.folder(), resizer((224, 224))
        config = read_json(folder / "config.json")
        if config.get("architecture") != "vgg16" or "pretrained_cfg" not in config:  # another of timm's networks
            return replace(super().load(runtime), resize=resize)
        read, data_config = tensor_reader(folder), config["pretrained_cfg"]
        blocks = [
            [convolution(read(f"features.{n}.weight"), read(f"features.{n}.bias"), runtime) for n in block]
            for block in BLOCKS
        ]
        fc6, fc7 = (Checkpoint(read, runtime).dense(f"pre_logits.{name}", "relu") for name in ("fc1", "fc2"))

        # On a CPU, convolutions are fastest on a few frames that fit in the cache, and fc6 and fc7 on the whole batch.
        group = runtime.batch_size(cpu=2, gpu=256)

        def convolved(frames: Tensor) -> Tensor:
            x = normalise(frames, data_config["mean"], data_config["std"], runtime.dtype).movedim(1, -1).contiguous()
            for block in blocks:
                for convolve in block:
                    x = convolve(x)
                x = max_pool(x, (1, 2))
            return x.movedim(-1, 1).flatten(1)

        def embed(windows: Tensor) -> Tensor:
            return fc7(fc6(torch.cat([convolved(frames) for frames in windows[:, 0].split(group)])))

        return VisualNetwork(4096, resize, embed, is_thread_safe=True)
