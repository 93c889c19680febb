"""SigLIP 2's text tower in NumPy, for a single query.

`encoders.text_encoders` has the same network in torch, tuned for many captions. Importing torch and parsing
tokenizer.json take several times as long as encoding one query does, so a search uses neither.
"""

import unicodedata
from typing import Any

import numpy as np
from safetensors import safe_open
from sentencepiece import SentencePieceProcessor

from avcap.core.errors import UserError
from avcap.encoders.hub import config_of, model_folder
from avcap.encoders.siglip2 import DEFAULTS


class QueryEncoder:
    def __init__(self, weights: str) -> None:
        self._config = DEFAULTS | config_of(weights, "siglip")["text_config"]
        if self._config["hidden_act"] != "gelu_pytorch_tanh":
            raise UserError(f"{weights} is not a SigLIP 2 model: its activation is {self._config['hidden_act']}.")
        folder = model_folder(weights, "tokenizer.model")
        self._tokenizer = SentencePieceProcessor(str(folder / "tokenizer.model"))
        files = [safe_open(path, "numpy") for path in folder.glob("model*.safetensors")]
        self._files = {name: file for file in files for name in file.keys()}  # noqa: SIM118

    def __call__(self, query: str) -> np.ndarray:
        """A unit vector. Tokens past the model's length of 64 are ignored."""
        positions = self._tensor("embeddings.position_embedding.weight")
        ids = self._tokenizer.encode(" ".join(unicodedata.normalize("NFC", query).lower().split()))
        ids = [*ids[: len(positions) - 1], self._tokenizer.eos_id()]
        ids += [self._tokenizer.pad_id()] * (len(positions) - len(ids))  # SigLIP attends to its padding
        table = self._stored("embeddings.token_embedding.weight")  # 786 MB, so only the query's rows are read
        x = np.concatenate([table[token : token + 1] for token in ids]) + positions
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layers.{number}"
            x = x + self._attention(f"{layer}.self_attn", self._norm(f"{layer}.layer_norm1", x))
            x = x + self._mlp(f"{layer}.mlp", self._norm(f"{layer}.layer_norm2", x))
        pooled = self._linear("head", self._norm("final_layer_norm", x[-1]))
        return pooled / np.linalg.norm(pooled)

    def _attention(self, name: str, x: np.ndarray) -> np.ndarray:
        shape = len(x), self._config["num_attention_heads"], -1
        q, k, v = (self._linear(f"{name}.{part}_proj", x).reshape(shape).swapaxes(0, 1) for part in "qkv")
        scores = q @ k.mT / q.shape[-1] ** 0.5
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = weights / weights.sum(-1, keepdims=True) @ v
        return self._linear(f"{name}.out_proj", mixed.swapaxes(0, 1).reshape(x.shape))

    def _mlp(self, name: str, x: np.ndarray) -> np.ndarray:
        x = self._linear(f"{name}.fc1", x)
        gelu = 0.5 * x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x * x * x)))
        return self._linear(f"{name}.fc2", gelu)

    def _norm(self, name: str, x: np.ndarray) -> np.ndarray:
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + self._config["layer_norm_eps"])
        return x * self._tensor(f"{name}.weight") + self._tensor(f"{name}.bias")

    def _linear(self, name: str, x: np.ndarray) -> np.ndarray:
        return x @ self._tensor(f"{name}.weight").T + self._tensor(f"{name}.bias")

    def _tensor(self, name: str) -> np.ndarray:
        return self._stored(name)[:].astype(np.float32, copy=False)

    def _stored(self, name: str) -> Any:
        return self._files[f"text_model.{name}"].get_slice(f"text_model.{name}")
