"""The states of Whisper's encoder, 50 a second, averaged over a few at a time."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pydantic import PositiveInt

from avcap.encoders.base import AudioEncoder, AudioNetwork
from avcap.encoders.hub import config_of, model_folder, read_json, tensor_reader

if TYPE_CHECKING:
    import numpy as np

    from avcap.kernels.runtime import Runtime
    from avcap.media.samples import Samples

FFT_SAMPLES, HOP_SAMPLES, SAMPLES_PER_STATE = 400, 160, 320


class Whisper(AudioEncoder):
    weights: str = "openai/whisper-base"
    frames_per_vector: PositiveInt = 10
    padded: bool = False  # to 30 s, as in Whisper's training; otherwise only by half a second, and up to a whole one

    may_use_hub: ClassVar[bool] = True

    def fetch(self) -> None:
        self._folder()

    def _folder(self) -> Path:
        config_of(self.weights, "whisper")
        return model_folder(self.weights)

    def load(self, runtime: Runtime | None) -> AudioNetwork:
        import torch
        from torch.nn import functional
        from transformers.audio_utils import mel_filter_bank

        from avcap.encoders.sound import averaged, waves
        from avcap.encoders.transformer import Block, Checkpoint
        from avcap.kernels.layers import Dense

        assert runtime is not None
        folder = self._folder()
        config = read_json(folder / "config.json")
        saved = Checkpoint(tensor_reader(folder, "model."), runtime) / "encoder"
        convolutions = [
            (Dense(saved[f"conv{n}.weight"].flatten(1), saved[f"conv{n}.bias"], runtime, "gelu"), n) for n in (1, 2)
        ]
        positions = saved.exact.placed(saved["embed_positions.weight"])
        heads, activation = config["encoder_attention_heads"], config["activation_function"]
        blocks = [Block(saved / "layers" / n, heads, activation, True) for n in range(config["encoder_layers"])]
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
            levels = ((spectra.real.square() + spectra.imag.square()) @ filters).clamp(min=1e-10).log10()
            x = saved.placed((levels.maximum(levels.max() - 8) + 4) / 4)
            for convolve, stride in convolutions:
                x = convolve(functional.pad(x, (0, 0, 1, 1)).unfold(0, 3, stride).flatten(1))
            x = (x + positions[: len(x)])[None]
            for block in blocks:
                x = block(x)
            return last_norm(x)[0, : -(-len(wave) // SAMPLES_PER_STATE)]

        @torch.inference_mode()
        def embed(samples: Samples) -> np.ndarray:
            return averaged(map(states, waves(samples, chunk)), self.frames_per_vector)

        return AudioNetwork(positions.shape[1], embed, runtime.precision)
