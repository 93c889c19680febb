"""Running any transformers model with its own processor. Only linear layers may use a precision below float32."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from avcap.core.errors import UserError, some
from avcap.encoders.base import AudioNetwork, VisualNetwork
from avcap.encoders.hub import quiet_transformers
from avcap.encoders.waveforms import average_pool, waveform_chunks
from avcap.kernels.layers import speed_up_linear_layers
from avcap.kernels.memory import is_out_of_memory
from avcap.kernels.runtime import Runtime
from avcap.media.samples import Samples

LOCAL: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
SHORTEST_SECONDS = 0.1  # shorter sound is padded, so that every network returns at least one state
NEVER_USED = ("masked_spec_embed", "mask_token", "num_batches_tracked")  # needed only in training


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn any failure to load or test a model into a message for the user."""
    try:
        with quiet_transformers():
            yield
    except Exception as error:  # an unsuitable model can raise anything
        if is_out_of_memory(error):
            raise
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise UserError(f"Cannot use {name} as an encoder: {cause}.") from error


def visual_network(folder: Path, frames: int | None, runtime: Runtime) -> VisualNetwork:
    """`frames` is None for a model of single images."""
    run = _model(folder, "get_video_features" if frames else "get_image_features", runtime, pools=True)
    is_for_videos = frames and (folder / "video_preprocessor_config.json").is_file()
    loader: Any = transformers.AutoVideoProcessor if is_for_videos else transformers.AutoImageProcessor
    processor = loader.from_pretrained(folder, **LOCAL)
    options: dict[str, Any] = {"return_tensors": "pt", "input_data_format": "channels_first"}
    if is_for_videos:
        options["do_sample_frames"] = False

    def prepare(frame: Tensor) -> Tensor:
        prepared = processor([frame[None]] if is_for_videos else [frame], **options)
        pixels = prepared.get("pixel_values", prepared.get("pixel_values_videos"))
        return pixels.reshape(pixels.shape[-3:])

    def embed(windows: Tensor) -> Tensor:
        return run(windows if frames else windows[:, 0])

    wide, tall = (prepare(torch.zeros(3, *sides, dtype=torch.uint8)) for sides in ((90, 160), (160, 90)))
    if wide.shape != tall.shape or len(wide) != 3:
        raise ValueError("its preprocessing does not give pictures of one size")
    with torch.inference_mode():
        (vector,) = embed(wide.to(runtime.device).expand(1, frames or 1, -1, -1, -1).contiguous())
    return VisualNetwork(len(vector), prepare, embed, is_thread_safe=True)


def audio_network(folder: Path, rate_hz: int, seconds: float, frames_per_vector: int, runtime: Runtime) -> AudioNetwork:
    runtime = runtime.without_bfloat16()  # in bfloat16, wav2vec2 keeps a cosine of only 0.993
    run = _model(folder, "get_audio_features", runtime, pools=False)
    processor = transformers.AutoFeatureExtractor.from_pretrained(folder, **LOCAL)

    def states(wave: np.ndarray) -> Tensor:
        wave = np.pad(wave, (0, max(0, round(SHORTEST_SECONDS * rate_hz) - len(wave))))
        prepared = processor(wave, sampling_rate=rate_hz, return_tensors="pt").to(runtime.device, torch.float32)
        return torch.atleast_2d(run(**prepared)[0])

    @torch.inference_mode()
    def embed(samples: Samples) -> np.ndarray:
        # Chunks are of equal length, so that the last one is not too short to be useful.
        chunks = -(-len(samples) // round(seconds * rate_hz))
        return average_pool(map(states, waveform_chunks(samples, -(-len(samples) // chunks))), frames_per_vector)

    return AudioNetwork(embed(np.zeros(rate_hz, np.int16)).shape[1], embed, runtime.precision)


def _model(folder: Path, joint_features: str, runtime: Runtime, pools: bool) -> Callable[..., Tensor]:
    """A function that returns the model's joint-space embedding, else its pooled output, else its last states."""
    kind = transformers.PretrainedConfig.get_config_dict(folder)[0]["model_type"]
    if kind not in transformers.CONFIG_MAPPING:
        raise ValueError(
            f"transformers {transformers.__version__} has no {kind!r}, and a model's own code is never run"
        )
    config = transformers.AutoConfig.from_pretrained(folder, **LOCAL)
    config.transformers_weights = None  # this setting could point to a pickle file
    if hasattr(config, "mask_ratio"):  # a masked autoencoder would hide most patches, at random
        config.mask_ratio = 0.0
    # attn_implementation=None overrides the config, which could name attention code to download.
    model, report = transformers.AutoModel.from_pretrained(
        folder,
        config=config,
        dtype=torch.float32,
        use_safetensors=True,
        attn_implementation=None,
        output_loading_info=True,
        **LOCAL,
    )
    missing = sorted(key for key in report["missing_keys"] if not key.endswith(NEVER_USED))
    # A classifier's checkpoint may lack the pooler. That is allowed, but its random output must not be used.
    if needed := [key for key in missing if not key.startswith("pooler.")]:
        raise ValueError(f"its weights lack {some(needed, 3)}")
    if hasattr(model, joint_features) and hasattr(model, "text_model"):
        del model.text_model
    model.eval().to(runtime.device)
    speed_up_linear_layers(model, runtime)
    forward = getattr(model, joint_features, model)
    has_class_token = any(name.endswith("cls_token") for name, _ in model.named_parameters())

    def run(*arguments: Tensor, **named: Tensor) -> Tensor:
        output = forward(*arguments, **named)
        if not missing and output.get("pooler_output") is not None:
            return output["pooler_output"].flatten(1)
        states = output.last_hidden_state
        if not pools:
            return states
        if states.ndim == 4:
            return states.mean((2, 3))
        return states[:, 0] if has_class_token else states.mean(1)

    return run
