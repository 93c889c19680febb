"""fc7 of torchvision's ImageNet VGG-16, on the whole frame rescaled to 224 by 224, as in the paper."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from avcap.encoders.base import VisualNetwork
from avcap.encoders.hub import read_json, tensor_reader
from avcap.encoders.timm_image import TimmImage

if TYPE_CHECKING:
    from torch import Tensor

    from avcap.kernels.runtime import Runtime

BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))  # the convolutions' places in `features`


class Vgg16(TimmImage):
    weights: str | None = "timm/vgg16.tv_in1k"

    keeps_shape: ClassVar[bool] = False

    def resizer(self, expects: dict[str, Any]) -> Callable[[Tensor], Tensor]:
        from avcap.encoders.pixels import resizer

        return resizer((224, 224))

    def load(self, runtime: Runtime) -> VisualNetwork:
        import torch

        from avcap.encoders.pixels import normalise
        from avcap.kernels.convolutions import convolution, halved
        from avcap.kernels.layers import Dense

        folder = self._folder()
        config = read_json(folder / "config.json")
        if config.get("architecture") != "vgg16" or "pretrained_cfg" not in config:  # another of timm's networks
            return super().load(runtime)
        read, expects = tensor_reader(folder), config["pretrained_cfg"]
        blocks = [
            [convolution(read(f"features.{n}.weight"), read(f"features.{n}.bias"), runtime) for n in block]
            for block in BLOCKS
        ]
        fc6, fc7 = (
            Dense(read(f"pre_logits.{name}.weight").flatten(1), read(f"pre_logits.{name}.bias"), runtime, "relu")
            for name in ("fc1", "fc2")
        )

        # A CPU convolves a few frames at a time, which stay in its cache. The wide layers want the whole batch.
        group = runtime.batch_size(cpu=2, gpu=256)

        def convolved(frames: Tensor) -> Tensor:
            x = normalise(frames, expects["mean"], expects["std"], runtime.dtype).movedim(1, -1).contiguous()
            for block in blocks:
                for convolve in block:
                    x = convolve(x)
                x = halved(x, (1, 2))
            return x.movedim(-1, 1).flatten(1)

        def embed(windows: Tensor) -> Tensor:
            return fc7(fc6(torch.cat([convolved(frames) for frames in windows[:, 0].split(group)])))

        return VisualNetwork(4096, self.resizer(expects), embed, is_thread_safe=True)
