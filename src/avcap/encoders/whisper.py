"""The states of Whisper's encoder, 50 a second, average-pooled over `frames_per_vector`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import PositiveInt

from avcap.core.errors import UserError
from avcap.encoders.base import AudioEncoder, AudioNetwork, HubEncoder
from avcap.encoders.hub import config_of, model_folder, read_json, tensor_reader
from avcap.settings.hardware import Precision

if TYPE_CHECKING:
    import numpy as np

    from avcap.kernels.runtime import Runtime
    from avcap.media.samples import Samples

FFT_SAMPLES, HOP_SAMPLES, SAMPLES_PER_STATE = 400, 160, 320


class Whisper(HubEncoder, AudioEncoder):
    weights: str = "openai/whisper-base"
    frames_per_vector: PositiveInt = 10
    padded: bool = False  # True pads to 30 s, as in training; False adds 0.5 s and rounds up to a whole second
    depth: PositiveInt | None = None  # stop after this many blocks; early ones know more of sounds, late ones of words

    def feature_settings(self, precision: Precision) -> dict[str, Any]:
        """Features of the whole encoder have no `depth` in their key."""
        return {key: value for key, value in super().feature_settings(precision).items() if key != "depth" or value}

    def folder(self) -> Path:
        if (self.depth or 0) > (blocks := config_of(self.weights, "whisper")["encoder_layers"]):
            raise UserError(f"The encoder of {self.weights} has {blocks} blocks, so `depth` cannot be {self.depth}.")
        return model_folder(self.weights)

    def load(self, runtime: Runtime | None) -> AudioNetwork:
        import torch
        from torch.nn import functional
        from transformers.audio_utils import mel_filter_bank

        from avcap.encoders.transformer import Block, Checkpoint
        from avcap.encoders.waveforms import average_pool, waveform_chunks

        assert runtime is not None
        folder = self.folder()
        config = read_json(folder / "config.json")
        saved = Checkpoint(tensor_reader(folder, "model."), runtime) / "encoder"
        conv1, conv2 = saved.dense("conv1", "gelu"), saved.dense("conv2", "gelu")
        positions = saved.exact.cast(saved["embed_positions.weight"])
        heads, activation = config["encoder_attention_heads"], config["activation_function"]
        depth = self.depth or config["encoder_layers"]
        blocks = [Block(saved / "layers" / n, heads, activation, True) for n in range(depth)]
        last_norm = saved.exact.norm("layer_norm")
        bank = mel_filter_bank(FFT_SAMPLES // 2 + 1, config["num_mel_bins"], 0, 8000, self.rate_hz, "slaney", "slaney")
        filters = torch.tensor(bank, dtype=torch.float32, device=runtime.device)
        window = torch.hann_window(FFT_SAMPLES, device=runtime.device)
        chunk = len(positions) * SAMPLES_PER_STATE

        def states(wave: np.ndarray) -> torch.Tensor:
            seconds = -(-(len(wave) + self.rate_hz // 2) // self.rate_hz)
            length = chunk if self.padded else min(chunk, seconds * self.rate_hz)
            sound = functional.pad(torch.from_numpy(wave).to(runtime.device), (0, length - len(wave)))
            spectra = torch.stft(sound, FFT_SAMPLES, HOP_SAMPLES, window=window, return_complex=True).T[:-1]
            log_mel = ((spectra.real.square() + spectra.imag.square()) @ filters).clamp(min=1e-10).log10()
            x = saved.cast((log_mel.maximum(log_mel.max() - 8) + 4) / 4)
            for convolve, stride in ((conv1, 1), (conv2, 2)):
                x = convolve(functional.pad(x, (0, 0, 1, 1)).unfold(0, 3, stride).flatten(1))
            x = (x + positions[: len(x)])[None]
            for block in blocks:
                x = block(x)
            # The encoder's own normalisation has gains that suit only its last block.
            x = last_norm(x) if depth == config["encoder_layers"] else functional.layer_norm(x.float(), x.shape[-1:])
            return x[0, : -(-len(wave) // SAMPLES_PER_STATE)]

        @torch.inference_mode()
        def embed(samples: Samples) -> np.ndarray:
            return average_pool(map(states, waveform_chunks(samples, chunk)), self.frames_per_vector)

        return AudioNetwork(positions.shape[1], embed, runtime.precision)
