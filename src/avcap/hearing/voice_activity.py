"""Voice-activity detection with Silero VAD. Whisper invents words for noise, so it is given only what this finds."""

from functools import cache
from importlib.resources import files
from types import ModuleType

import numpy as np
import torch
from safetensors.torch import load
from torch import Tensor, nn
from torch.nn import functional

from avcap.encoders.waveforms import waveform_chunks
from avcap.media.audio import DEFAULT_RATE_HZ
from avcap.media.samples import Samples

FRAME, CONTEXT = 512, 64  # samples at 16 kHz: each frame is judged with the end of the one before
FRAMES_AT_ONCE = 1024
MIN_PAUSE_MS, MARGIN_MS = 500, 200
# Sneezes, barks and cries often pass Silero's threshold of 0.5, but seldom stay far above it. A region is clear speech
# if it has this many frames above either probability. One that is not counts only close to one that is.
CLEAR_FRAMES = {0.99: 6, 0.9: 16}
CLOSE = 5 * DEFAULT_RATE_HZ  # samples


def speech_regions(samples: Samples, max_seconds: float) -> list[range]:
    """The ranges of samples that hold speech, in order. A longer one than `max_seconds` is cut at its longest pause."""
    probabilities = speech_probabilities(samples)
    found = _silero().get_speech_timestamps_from_probs(
        probabilities.tolist(),
        max_speech_duration_s=max_seconds,
        min_silence_duration_ms=MIN_PAUSE_MS,
        speech_pad_ms=MARGIN_MS,
        audio_length_samples=len(samples),
    )
    regions = [range(region["start"], region["end"]) for region in found]
    is_near_speech = np.zeros(len(probabilities), bool)
    for region in regions:
        own = probabilities[_frames(region)]
        if any((own > level).sum() >= count for level, count in CLEAR_FRAMES.items()):
            is_near_speech[_frames(region, CLOSE)] = True
    return [region for region in regions if is_near_speech[_frames(region)].any()]


def _frames(region: range, margin: int = 0) -> slice:
    return slice(max(0, region.start - margin) // FRAME, (region.stop + margin) // FRAME)


@torch.inference_mode()
def speech_probabilities(samples: Samples) -> np.ndarray:
    """One for each frame. Silero's own loop calls the network once a frame; only its LSTM needs them in turn."""
    weights, lstm = _network()
    probabilities, context, state = [], torch.zeros(CONTEXT), None
    for wave in waveform_chunks(samples, FRAMES_AT_ONCE * FRAME):
        sound = torch.cat([context, functional.pad(torch.from_numpy(wave), (0, -len(wave) % FRAME))])
        context = sound[-CONTEXT:]
        states, state = lstm(_frame_features(sound.unfold(0, CONTEXT + FRAME, FRAME), weights), state)
        logits = states.relu() @ weights["final_conv.weight"].flatten() + weights["final_conv.bias"]
        probabilities.append(logits.sigmoid())
    return torch.cat(probabilities).numpy()


def _frame_features(frames: Tensor, weights: dict[str, Tensor]) -> Tensor:
    padded = functional.pad(frames[:, None], (0, CONTEXT), "reflect")
    real, imaginary = functional.conv1d(padded, weights["stft_conv.weight"], stride=128).chunk(2, 1)
    x = torch.hypot(real, imaginary)
    for n, stride in enumerate((1, 2, 2, 1), start=1):
        x = functional.conv1d(x, weights[f"conv{n}.weight"], weights[f"conv{n}.bias"], stride, padding=1).relu()
    return x[..., 0]


@cache
def _network() -> tuple[dict[str, Tensor], nn.LSTM]:
    weights = load((files(_silero()) / "data/silero_vad_16k.safetensors").read_bytes())
    lstm = nn.LSTM(128, 128, device="meta")
    lstm.load_state_dict({name: weights[f"lstm_cell.{name[:-3]}"] for name in lstm.state_dict()}, assign=True)
    return weights, lstm


@cache
def _silero() -> ModuleType:
    """Importing it limits torch to one thread."""
    threads = torch.get_num_threads()
    import silero_vad

    torch.set_num_threads(threads)
    return silero_vad
