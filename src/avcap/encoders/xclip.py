"""X-CLIP's pooled video embedding of 8 frames, for motion."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import PositiveInt

from avcap.core.errors import UserError
from avcap.encoders.base import HubEncoder, VisualEncoder, VisualNetwork
from avcap.encoders.hub import config_of, model_folder, read_json, tensor_reader

if TYPE_CHECKING:
    from torch import Tensor

    from avcap.kernels.runtime import Runtime

# transformers' defaults, which a config.json may omit.
DEFAULTS = {
    "num_frames": 8,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "mit_num_hidden_layers": 1,
    "mit_num_attention_heads": 8,
    "image_size": 224,
    "hidden_act": "quick_gelu",
    "layer_norm_eps": 1e-5,
}


class XClip(HubEncoder, VisualEncoder):
    weights: str = "microsoft/xclip-base-patch32"
    window: PositiveInt = 128
    stride: PositiveInt = 64

    frames_per_window: ClassVar[int] = 8

    def folder(self) -> Path:
        frames = vision_config(config_of(self.weights, "xclip"))["num_frames"]
        if frames != self.frames_per_window:
            raise UserError(f"{self.weights} reads {frames} frames, not 8. Name it as the encoder's `model` instead.")
        return model_folder(self.weights, "preprocessor_config.json")

    def load(self, runtime: Runtime) -> VisualNetwork:
        return load_xclip(self.folder(), runtime)


def vision_config(config: dict[str, Any]) -> dict[str, Any]:
    return DEFAULTS | (config.get("vision_config_dict") or config.get("vision_config") or {})


def load_xclip(folder: Path, runtime: Runtime) -> VisualNetwork:
    import torch

    from avcap.encoders.pixels import normalise, resizer
    from avcap.encoders.transformer import Block, Checkpoint, SelfAttention, patches

    config, processor = vision_config(read_json(folder / "config.json")), read_json(folder / "preprocessor_config.json")
    heads, activation, side = config["num_attention_heads"], config["hidden_act"], config["image_size"]
    saved = Checkpoint(tensor_reader(folder), runtime, epsilon=config["layer_norm_eps"])
    vision = saved / "vision_model"

    patch_size = vision["embeddings.patch_embedding.weight"].shape[-1]
    project = vision.dense("embeddings.patch_embedding", bias=False)
    positions = saved.exact.cast(vision["embeddings.position_embedding.weight"])
    class_token = positions[:1] + saved.exact.cast(vision["embeddings.class_embedding"])
    first_norm, last_norm = vision.exact.norm("pre_layernorm"), vision.norm("post_layernorm")
    layers = [
        (
            layer.dense("message_fc"),
            layer.norm("message_ln"),
            SelfAttention(layer / "message_attn", heads),
            Block(layer, heads, activation),
        )
        for layer in (vision / "encoder.layers" / n for n in range(config["num_hidden_layers"]))
    ]
    to_joint_space = saved.dense("visual_projection", bias=False)
    frame_positions = saved.exact.cast(saved["mit.position_embedding"])
    temporal_blocks = [
        Block(saved / "mit.encoder.layers" / n, config["mit_num_attention_heads"], activation)
        for n in range(config["mit_num_hidden_layers"])
    ]

    def embed(windows: Tensor) -> Tensor:
        frames = normalise(windows.flatten(0, 1), processor["image_mean"], processor["image_std"], runtime.dtype)
        tokens = project(patches(frames, patch_size)) + positions[1:]
        tokens = first_norm(torch.cat([class_token.expand(len(tokens), 1, -1), tokens], 1))
        for number, (to_message, norm, message_attention, block) in enumerate(layers, 1):
            # Cross-frame attention: each frame emits a message token, and a window's messages attend to each other.
            messages = to_message(saved.cast(tokens[:, 0])).float().unflatten(0, windows.shape[:2])
            messages = (messages + message_attention(norm(messages))).flatten(0, 1)[:, None]
            tokens = block(torch.cat([tokens, messages], 1), keep=1 if number == len(layers) else len(positions))
        per_frame = to_joint_space(last_norm(tokens[:, 0])).float().unflatten(0, windows.shape[:2])
        x = per_frame + frame_positions
        for block in temporal_blocks:
            x = block(x)
        return (x + per_frame).mean(1)

    return VisualNetwork(frame_positions.shape[-1], resizer(side, (side, side)), embed, is_thread_safe=True)
