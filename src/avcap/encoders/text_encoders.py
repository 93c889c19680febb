"""The text towers of SigLIP 2 and X-CLIP, which put captions in the same space as those encoders' features."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

from avcap.core.progress import track
from avcap.encoders.hub import read_json, tensor_reader
from avcap.encoders.transformer import Block, Checkpoint, Perceptron
from avcap.formats.unit_rows import appending, read_rows
from avcap.kernels.layers import Dense
from avcap.kernels.memory import Halving
from avcap.kernels.runtime import Runtime

TOKENS_AT_ONCE = {"cpu": 1024, "gpu": 65_536}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tower:
    run: Callable[[list[list[int]]], Tensor]  # from each caption's tokens to its vector
    tokenizer: Tokenizer
    width: int
    batch: int
    runtime: Runtime

    def __call__(self, captions: Sequence[str], resume: Path | None = None) -> np.ndarray:
        """Unit vectors, (captions, width). They are float16, since there may be a million.

        The file `resume` keeps each batch. Its name must stand for the weights, the precision and the captions.
        """
        rows = [self.tokenizer.encode(caption.lower()).ids for caption in captions]
        # Neighbours then have about one length, and begin alike.
        order = sorted(range(len(rows)), key=lambda at: (len(rows[at]) // 4, rows[at]))
        kept = read_rows(resume, self.width) if resume else np.zeros((0, self.width), np.float16)
        batches = [order[start : start + self.batch] for start in range(len(kept), len(order), self.batch)]
        log.info("Embedding %d captions, and reusing %d", len(order) - len(kept), len(kept))
        halving = Halving()

        @torch.inference_mode()
        def embed(places: Sequence[int]) -> np.ndarray:
            return functional.normalize(self.run([rows[at] for at in places]).float()).half().cpu().numpy()

        done = self.runtime.map(lambda batch: np.concatenate(halving.map(embed, batch)), batches)
        done = appending(resume, kept, done) if resume else done
        vectors = np.concatenate([kept, *track(done, len(batches), "embedding captions")])
        return vectors[np.argsort(order)]


def siglip_tower(folder: Path, runtime: Runtime) -> Tower:
    """It reads 64 tokens whatever the caption's length, and computes in the padding, so none of that can be skipped."""
    config = read_json(folder / "config.json")["text_config"]
    saved = Checkpoint(tensor_reader(folder), runtime, "text_model.", config.get("layer_norm_eps", 1e-6))
    heads, activation = config.get("num_attention_heads", 12), config.get("hidden_act", "gelu_pytorch_tanh")
    blocks = [
        Block(saved / "encoder.layers" / n, heads, activation) for n in range(config.get("num_hidden_layers", 12))
    ]
    last_norm, head = saved.norm("final_layer_norm"), saved.dense("head")
    embed, tokenizer, length = _embeddings(folder, saved)
    padding = config.get("pad_token_id", 0)

    def run(rows: list[list[int]]) -> Tensor:
        # The last token is the one that is pooled, and a block can work out the first alone.
        tokens = embed(torch.tensor([row + [padding] * (length - len(row)) for row in rows]), torch.arange(length))
        tokens = tokens.roll(1, 1)
        for block in blocks:
            tokens = block(tokens, wanted=1 if block is blocks[-1] else None)
        return head(last_norm(tokens[:, 0]))

    return Tower(
        run, tokenizer, len(saved["head.bias"]), max(1, runtime.batch_size(**TOKENS_AT_ONCE) // length), runtime
    )


def clip_tower(folder: Path, runtime: Runtime) -> Tower:
    """A token sees only those before it, so captions that begin alike share the work on their beginning."""
    config = read_json(folder / "config.json")["text_config"]
    saved = Checkpoint(tensor_reader(folder), runtime, "text_model.", config.get("layer_norm_eps", 1e-5))
    heads, activation = config.get("num_attention_heads", 8), config.get("hidden_act", "quick_gelu")
    layers = [
        (
            layer.norm("layer_norm1"),
            layer.norm("layer_norm2"),
            [layer.dense(f"self_attn.{name}_proj") for name in ("q", "k", "v", "out")],
            Perceptron(layer / "mlp", activation),
        )
        for layer in (saved / "encoder.layers" / n for n in range(config.get("num_hidden_layers", 12)))
    ]
    projection = saved.read("text_projection.weight")
    last_norm, head = saved.norm("final_layer_norm"), Dense(projection, None, runtime)
    embed, tokenizer, _ = _embeddings(folder, saved)

    def run(rows: list[list[int]]) -> Tensor:
        words, positions, paths, owners = _prefix_tree(rows)
        tokens, paths, owners = embed(words, positions), paths.to(runtime.device), owners.to(runtime.device)
        for first_norm, second_norm, (*to_inputs, output), perceptron in layers:
            x = first_norm(tokens)
            q, k, v = (functional.embedding(paths, to(x)).unflatten(2, (heads, -1)).transpose(1, 2) for to in to_inputs)
            mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2)
            tokens = output.added_to(tokens, mixed.reshape(-1, x.shape[1]).index_select(0, owners))
            tokens = perceptron.added_to(tokens, second_norm(tokens))
        return head(last_norm(tokens[paths[:, -1]]))

    return Tower(run, tokenizer, len(projection), max(1, runtime.batch_size(**TOKENS_AT_ONCE) // 8), runtime)


def _prefix_tree(rows: list[list[int]]) -> tuple[Tensor, ...]:
    """Each distinct beginning's last word and position; each row's beginnings; and where among those each first is."""
    length = max(map(len, rows))
    nodes: dict[tuple[int, int], int] = {}
    paths = []
    for row in rows:
        node = -1
        paths.append(
            [node := nodes.setdefault((node, word), len(nodes)) for word in row] + [node] * (length - len(row))
        )
    owners = torch.from_numpy(np.unique(paths, return_index=True)[1])
    return torch.tensor([word for _, word in nodes]), owners % length, torch.tensor(paths), owners


def _embeddings(folder: Path, saved: Checkpoint) -> tuple[Callable[[Tensor, Tensor], Tensor], Tokenizer, int]:
    words, positions = (saved[f"embeddings.{kind}_embedding.weight"] for kind in ("token", "position"))
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(len(positions))
    return lambda ids, places: saved.exact.placed(words[ids] + positions[places]), tokenizer, len(positions)
