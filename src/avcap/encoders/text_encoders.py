"""The text towers of SigLIP 2 and X-CLIP, which embed captions in the same space as those encoders' features."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

from avcap.core.progress import track
from avcap.encoders.hub import read_json, tensor_reader
from avcap.encoders.transformer import Block, Checkpoint
from avcap.formats.unit_rows import appending, read_rows
from avcap.kernels.layers import Residual
from avcap.kernels.memory import Halving
from avcap.kernels.runtime import Runtime

TOKENS_AT_ONCE = {"cpu": 1024, "gpu": 65_536}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tower:
    run: Callable[[list[list[int]]], Tensor]  # from a batch of token ids to embeddings
    tokenizer: Tokenizer
    width: int
    batch: int
    runtime: Runtime

    def __call__(self, captions: Sequence[str], resume: Path | None = None) -> np.ndarray:
        """Unit vectors, (captions, width). They are float16, since there may be a million.

        Each batch is appended to the file `resume`, whose name must identify the weights, precision and captions.
        """
        rows = [self.tokenizer.encode(caption.lower()).ids for caption in captions]
        # Sort so that the captions in a batch have similar lengths and share prefixes.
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


def clip_embedding(vectors: np.ndarray) -> np.ndarray:
    """The normalised mean of a clip's normalised vectors."""

    def unit(x: np.ndarray) -> np.ndarray:
        return x / np.linalg.norm(x, axis=-1, keepdims=True).clip(min=1e-12)

    return unit(unit(vectors).mean(0))


def siglip_tower(folder: Path, runtime: Runtime) -> Tower:
    """SigLIP pads every caption to 64 tokens and does not mask the padding, so none of that work can be skipped."""
    config = read_json(folder / "config.json")["text_config"]
    saved = Checkpoint(tensor_reader(folder), runtime, "text_model.", config.get("layer_norm_eps", 1e-6))
    blocks = _blocks(saved, {"num_attention_heads": 12, "hidden_act": "gelu_pytorch_tanh"} | config)
    last_norm, head = saved.norm("final_layer_norm"), saved.dense("head")
    embed, tokenizer, length = _embeddings(folder, saved)
    padding = config.get("pad_token_id", 0)

    def run(rows: list[list[int]]) -> Tensor:
        # Only the last token's state is used. Rolling it to the front lets the last block compute it alone.
        tokens = embed(torch.tensor([row + [padding] * (length - len(row)) for row in rows]), torch.arange(length))
        tokens = tokens.roll(1, 1)
        for block in blocks:
            tokens = block(tokens, keep=1 if block is blocks[-1] else None)
        return head(last_norm(tokens[:, 0]))

    batch = max(1, runtime.batch_size(**TOKENS_AT_ONCE) // length)
    return Tower(run, tokenizer, len(saved["head.bias"]), batch, runtime)


def clip_tower(folder: Path, runtime: Runtime) -> Tower:
    """CLIP's attention is causal, so a prefix that several captions share is computed only once."""
    config = read_json(folder / "config.json")["text_config"]
    saved = Checkpoint(tensor_reader(folder), runtime, "text_model.", config.get("layer_norm_eps", 1e-5))
    config = {"num_attention_heads": 8, "hidden_act": "quick_gelu"} | config
    blocks, last_norm = _blocks(saved, config), saved.norm("final_layer_norm")
    root = Checkpoint(saved.read, runtime)
    head, width = root.dense("text_projection", bias=False), len(root["text_projection.weight"])
    embed, tokenizer, _ = _embeddings(folder, saved)

    def run(rows: list[list[int]]) -> Tensor:
        words, positions, paths, first_uses = _prefix_tree(rows)
        x, paths, first_uses = embed(words, positions), paths.to(runtime.device), first_uses.to(runtime.device)
        for block in blocks:
            qkv = functional.embedding(paths, block.attention.qkv(block.norm1(x)))  # from nodes to whole captions
            q, k, v = qkv.unflatten(2, (3, config["num_attention_heads"], -1)).permute(2, 0, 3, 1, 4)
            attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True, scale=1.0).transpose(1, 2)
            x = x + Residual(block.attention.out, attended.reshape(-1, x.shape[1]).index_select(0, first_uses))
            x = x + block.mlp(block.norm2(x))
        return head(last_norm(x[paths[:, -1]]))

    return Tower(run, tokenizer, width, max(1, runtime.batch_size(**TOKENS_AT_ONCE) // 8), runtime)


def _blocks(saved: Checkpoint, config: dict[str, Any]) -> list[Block]:
    heads, activation = config["num_attention_heads"], config["hidden_act"]
    return [Block(saved / "encoder.layers" / n, heads, activation) for n in range(config.get("num_hidden_layers", 12))]


def _prefix_tree(rows: list[list[int]]) -> tuple[Tensor, ...]:
    """Merge the rows of tokens into a trie, with a node for each distinct prefix.

    Returns each node's last token, each node's depth, each row's path of nodes (padded with its last node), and the
    index in the flattened paths at which each node first occurs.
    """
    length = max(map(len, rows))
    nodes: dict[tuple[int, int], int] = {}
    paths = []
    for row in rows:
        node = -1
        path = [node := nodes.setdefault((node, word), len(nodes)) for word in row]
        paths.append(path + [node] * (length - len(row)))
    first_uses = torch.from_numpy(np.unique(paths, return_index=True)[1])
    return torch.tensor([word for _, word in nodes]), first_uses % length, torch.tensor(paths), first_uses


def _embeddings(folder: Path, saved: Checkpoint) -> tuple[Callable[[Tensor, Tensor], Tensor], Tokenizer, int]:
    words, positions = (saved[f"embeddings.{kind}_embedding.weight"] for kind in ("token", "position"))
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(len(positions))
    return lambda ids, places: saved.exact.cast(words[ids] + positions[places]), tokenizer, len(positions)
