"""SigLIP 2's pooled embedding of each frame, in the space that it shares with text."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from avcap.encoders.base import VisualEncoder, VisualNetwork
from avcap.encoders.hub import config_of, model_folder, read_json, tensor_reader

if TYPE_CHECKING:
    from torch import Tensor

    from avcap.kernels.runtime import Runtime

# A config.json leaves out what agrees with these.
DEFAULTS = {
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "image_size": 224,
    "hidden_act": "gelu_pytorch_tanh",
    "layer_norm_eps": 1e-6,
}


class Siglip2(VisualEncoder):
    weights: str = "google/siglip2-base-patch16-224"

    may_use_hub: ClassVar[bool] = True
    keeps_shape: ClassVar[bool] = False

    def fetch(self) -> None:
        self._folder()

    def _folder(self) -> Path:
        config_of(self.weights, "siglip", "siglip_vision_model")
        return model_folder(self.weights, "preprocessor_config.json")

    def load(self, runtime: Runtime) -> VisualNetwork:
        from avcap.encoders.pixels import normalise, resizer
        from avcap.encoders.transformer import Block, Checkpoint, Perceptron, patches
        from avcap.kernels.layers import Dense

        folder = self._folder()
        config = read_json(folder / "config.json")
        config = DEFAULTS | config.get("vision_config", config)
        expects = read_json(folder / "preprocessor_config.json")
        saved = Checkpoint(tensor_reader(folder, "vision_model."), runtime, epsilon=config["layer_norm_eps"])
        heads, activation = config["num_attention_heads"], config["hidden_act"]

        kernel = saved["embeddings.patch_embedding.weight"]
        width = len(kernel)
        project = Dense(kernel.flatten(1), saved["embeddings.patch_embedding.bias"], saved.exact.runtime)
        positions = saved.exact.placed(saved["embeddings.position_embedding.weight"])
        # Rounding in the first block costs more accuracy than in all the others, so it is spared bfloat16.
        blocks = [
            Block((saved if n else saved.exact) / "encoder.layers" / n, heads, activation)
            for n in range(config["num_hidden_layers"])
        ]
        saved = saved.exact
        last_norm, head_norm = saved.norm("post_layernorm"), saved.norm("head.layernorm")

        # The head has one fixed query. Taken back through the keys' weights, it scores the tokens directly, and only
        # their weighted means need to become values.
        to_query, to_key, to_value = saved["head.attention.in_proj_weight"].view(3, heads, -1, width)
        query_bias, _, value_bias = saved["head.attention.in_proj_bias"].view(3, heads, 1, -1)
        query = (saved["head.probe"] @ to_query.mT + query_bias) * (width // heads) ** -0.5
        scorer, to_value, value_bias = map(saved.placed, ((query @ to_key)[:, 0], to_value, value_bias))
        output, perceptron = saved.dense("head.attention.out_proj"), Perceptron(saved / "head.mlp", activation)

        def embed(windows: Tensor) -> Tensor:
            frames = normalise(windows[:, 0], expects["image_mean"], expects["image_std"], positions.dtype)
            tokens = project(patches(frames, kernel.shape[-1])).add_(positions)
            for block in blocks:
                tokens = block(tokens)
            tokens = last_norm(tokens)
            means = (tokens @ scorer.T).mT.softmax(-1) @ tokens
            pooled = output((means.transpose(0, 1) @ to_value.mT + value_bias).transpose(0, 1).flatten(1))
            return perceptron.added_to(pooled, head_norm(pooled))

        interpolation = "bilinear" if expects.get("resample") == 2 else "bicubic"
        resize = resizer([config["image_size"]] * 2, interpolation=interpolation)
        return VisualNetwork(width, resize, embed, is_thread_safe=True)
