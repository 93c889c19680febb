"""SigLIP 2's pooled embedding of each frame, in the space that it shares with text."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from avcap.encoders.base import HubEncoder, VisualEncoder, VisualNetwork
from avcap.encoders.hub import config_of, model_folder, read_json, tensor_reader

if TYPE_CHECKING:
    from torch import Tensor

    from avcap.kernels.runtime import Runtime

# transformers' defaults, which a config.json may omit.
DEFAULTS = {
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "image_size": 224,
    "hidden_act": "gelu_pytorch_tanh",
    "layer_norm_eps": 1e-6,
}


class Siglip2(HubEncoder, VisualEncoder):
    weights: str = "google/siglip2-base-patch16-224"

    keeps_shape: ClassVar[bool] = False

    def folder(self) -> Path:
        config_of(self.weights, "siglip", "siglip_vision_model")
        return model_folder(self.weights, "preprocessor_config.json")

    def load(self, runtime: Runtime) -> VisualNetwork:
        from avcap.encoders.pixels import normalise, resizer
        from avcap.encoders.transformer import MLP, Block, Checkpoint, patches

        folder = self.folder()
        config = read_json(folder / "config.json")
        config = DEFAULTS | config.get("vision_config", config)
        processor = read_json(folder / "preprocessor_config.json")
        saved = Checkpoint(tensor_reader(folder, "vision_model."), runtime, epsilon=config["layer_norm_eps"])
        heads, activation = config["num_attention_heads"], config["hidden_act"]

        width, _, _, patch_size = saved["embeddings.patch_embedding.weight"].shape
        project = saved.exact.dense("embeddings.patch_embedding")
        positions = saved.exact.cast(saved["embeddings.position_embedding.weight"])
        # bfloat16 costs more accuracy in the first block than in all the others together.
        blocks = [
            Block((saved if n else saved.exact) / "encoder.layers" / n, heads, activation)
            for n in range(config["num_hidden_layers"])
        ]
        saved = saved.exact
        last_norm, head_norm = saved.norm("post_layernorm"), saved.norm("head.layernorm")

        # The pooling head attends with one fixed query q. Since q·(W_k x) = (q W_k)·x, the tokens are scored without
        # computing keys. Likewise, W_v is applied after the weighted mean, and not to every token.
        W_q, W_k, W_v = saved["head.attention.in_proj_weight"].view(3, heads, -1, width)
        b_q, _, b_v = saved["head.attention.in_proj_bias"].view(3, heads, 1, -1)
        q = (saved["head.probe"] @ W_q.mT + b_q) * (width // heads) ** -0.5
        q_W_k, W_v, b_v = map(saved.cast, ((q @ W_k)[:, 0], W_v, b_v))
        output, mlp = saved.dense("head.attention.out_proj"), MLP(saved / "head.mlp", activation)

        def embed(windows: Tensor) -> Tensor:
            frames = normalise(windows[:, 0], processor["image_mean"], processor["image_std"], positions.dtype)
            tokens = project(patches(frames, patch_size)).add_(positions)
            for block in blocks:
                tokens = block(tokens)
            tokens = last_norm(tokens)
            means = (tokens @ q_W_k.T).mT.softmax(-1) @ tokens
            pooled = output((means.transpose(0, 1) @ W_v.mT + b_v).transpose(0, 1).flatten(1))
            return pooled + mlp(head_norm(pooled))

        interpolation = "bilinear" if processor.get("resample") == 2 else "bicubic"
        resize = resizer([config["image_size"]] * 2, interpolation=interpolation)
        return VisualNetwork(width, resize, embed, is_thread_safe=True)
