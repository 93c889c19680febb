"""conv7 of the eight-layer SoundNet (Aytar et al., 2016), from the waveform."""

from __future__ import annotations

import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from avcap.encoders.base import AudioEncoder, AudioNetwork

if TYPE_CHECKING:
    import numpy as np
    from torch import nn

    from avcap.kernels.runtime import Runtime
    from avcap.media.samples import Samples

PUBLIC = "https://github.com/pseeth/soundnet_keras/raw/fb793cd5f5973ca6c6bccc90286c49d9312707c2/models/sound8.npy"
HELP = (
    f"Set the encoder's `weights` to the path or URL of SoundNet's weights: {PUBLIC}, or "
    "http://data.csail.mit.edu/soundnet/soundnet_models_public.zip, or the soundnet8_final.t7 inside it."
)
# Channels, kernel and max pool of each layer. Every convolution has a stride of 2.
LAYERS = ((16, 64, 8), (32, 32, 8), (64, 16, 1), (128, 8, 1), (256, 4, 4), (512, 4, 1), (1024, 4, 1))
SHORTEST_SAMPLES = 4574
SAMPLES_PER_VECTOR = 32_768
# Long sound is processed in overlapping chunks. The margin exceeds the receptive field, so the result is exact.
VECTORS_AT_ONCE, MARGIN_VECTORS = 64, 4
STATISTICS = ("weight", "bias", "running_mean", "running_var")


class SoundNet(AudioEncoder):
    weights: str = PUBLIC

    rate_hz: ClassVar[int] = 22_050
    channel: ClassVar[Literal["mix", "first"]] = "first"

    def fetch(self) -> None:
        self._network()

    def _network(self) -> nn.Module:
        from torch import nn

        from avcap.encoders.weight_files import read_weights

        network, channels = nn.Sequential(), 1
        for number, (width, kernel, pool) in enumerate(LAYERS, 1):
            network.add_module(f"conv{number}", nn.Conv1d(channels, width, kernel, stride=2, padding=kernel // 2))
            network.add_module(f"batchnorm{number}", nn.BatchNorm1d(width, eps=1e-5))
            network.add_module(f"relu{number}", nn.ReLU(inplace=True))
            if pool > 1:
                network.add_module(f"pool{number}", nn.MaxPool1d(pool))
            channels = width
        shapes = {name: tensor.shape for name, tensor in network.state_dict().items() if tensor.is_floating_point()}
        network.load_state_dict(read_weights(shapes, self.weights, _read, HELP), strict=False, assign=True)
        return network.eval()

    def load(self, runtime: Runtime | None) -> AudioNetwork:
        import numpy as np
        import torch

        assert runtime is not None
        # It stays in float32: bfloat16 would keep only 8 bits of each sample.
        network = self._network().to(runtime.device)

        @torch.inference_mode()
        def embed(samples: Samples) -> np.ndarray:
            chunks = []
            for first in range(0, -(-len(samples) // SAMPLES_PER_VECTOR), VECTORS_AT_ONCE):
                lead, after = min(first, MARGIN_VECTORS), first + VECTORS_AT_ONCE
                chunk = samples[(first - lead) * SAMPLES_PER_VECTOR : (after + MARGIN_VECTORS) * SAMPLES_PER_VECTOR]
                chunk = np.pad(chunk, (0, max(0, SHORTEST_SAMPLES - len(chunk))))
                wave = torch.from_numpy(chunk).to(runtime.device) / 128  # SoundNet expects values from -256 to 256
                is_last = after * SAMPLES_PER_VECTOR >= len(samples)
                chunks.append(network(wave[None, None])[0].T[lead : None if is_last else lead + VECTORS_AT_ONCE])
            return torch.cat(chunks).cpu().numpy()

        return AudioNetwork(LAYERS[-1][0], embed)


def _read(path: Path) -> dict[str, Any]:
    from avcap.encoders.weight_files import read_pickled_arrays, read_state_dict
    from avcap.formats.torch7 import read_torch7

    if path.suffix == ".npy":
        weights = _from_tensorflow(read_pickled_arrays(path))
    elif path.suffix == ".t7":
        with path.open("rb") as file:
            weights = _from_lua(read_torch7(file))
    elif path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if Path(name).name == "soundnet8_final.t7"]
            if not names:
                raise ValueError("it holds no soundnet8_final.t7")
            weights = _from_lua(read_torch7(archive.open(names[0])))
    else:
        weights = read_state_dict(path)
    # One public converter copies the convolutions alone. Its file would load, and give wrong features.
    if "batchnorm1.running_var" in weights and (weights["batchnorm1.running_var"] == 1).all():
        raise ValueError("its batch normalisation was never filled in")
    return weights


def _from_tensorflow(layers: dict[str, dict[str, np.ndarray]]) -> dict[str, Any]:
    weights = {}
    for number, (width, kernel, _) in enumerate(LAYERS, 1):
        layer = layers[f"conv{number}"]
        weights[f"conv{number}.weight"] = layer["weights"].reshape(kernel, -1, width).T
        weights[f"conv{number}.bias"] = layer["biases"]
        for ours, theirs in zip(STATISTICS, ("gamma", "beta", "mean", "var"), strict=True):
            weights[f"batchnorm{number}.{ours}"] = layer[theirs]
    return weights


def _from_lua(network: dict[str, Any]) -> dict[str, Any]:
    """The Torch7 file's layers with weights alternate between a convolution and a batch normalisation."""
    learnt = [module for _, module in sorted(network["modules"].items()) if "weight" in module]
    weights: dict[str, Any] = {}
    for number, (convolution, normalisation) in enumerate(zip(learnt[::2], learnt[1::2], strict=False), 1):
        weights |= {f"conv{number}.{name}": convolution[name] for name in ("weight", "bias")}
        weights |= {f"batchnorm{number}.{name}": normalisation[name] for name in STATISTICS}
    return weights
