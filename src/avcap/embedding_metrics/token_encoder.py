"""The contextual token embeddings that BERTScore compares."""

from collections.abc import Sequence
from itertools import chain, groupby
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Encoding, Tokenizer, pre_tokenizers
from torch.nn import functional
from transformers import AutoModel

from avcap.core.progress import track
from avcap.encoders.hub import quiet_transformers
from avcap.kernels.layers import speed_up_linear_layers
from avcap.kernels.memory import Halving
from avcap.kernels.runtime import Runtime

TOKENS_AT_ONCE = {"cpu": 1024, "gpu": 16_384}
QUIET_BATCHES = 50  # up to this many show no progress bar, since MBR calls once for each clip


class TokenVectors(NamedTuple):
    vectors: np.ndarray  # (tokens, width), of unit length; float16, because a data set's references take gigabytes
    weights: np.ndarray  # for the mean over tokens. Start and end markers can be matched, but have weight 0.


class TokenEncoder:
    """A transformer up to one of its layers. It never runs in bfloat16, whose rounding would show in the scores."""

    def __init__(self, folder: Path, layer: int, runtime: Runtime) -> None:
        with quiet_transformers():
            model = AutoModel.from_pretrained(
                folder, num_hidden_layers=layer, dtype=torch.float32, use_safetensors=True, trust_remote_code=False
            )
        self._model, self._runtime = model.to(runtime.device).eval(), runtime
        speed_up_linear_layers(model, runtime.without_bfloat16())
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        first_position = getattr(getattr(model, "embeddings", None), "padding_idx", -1) + 1  # 2 for RoBERTa
        self._tokenizer.enable_truncation(model.config.max_position_embeddings - first_position)
        # RoBERTa's tokens include the space before a word, and BERTScore gives the first word one too.
        self._prefix = " " if isinstance(self._tokenizer.pre_tokenizer, pre_tokenizers.ByteLevel) else ""
        self._halving = Halving()
        self._lock = Lock()  # MBR's threads take turns, since the network already uses all cores

    def __call__(self, texts: Sequence[str]) -> list[TokenVectors]:
        encodings = {text: self._tokenizer.encode(text.strip() and self._prefix + text.strip()) for text in set(texts)}
        # A batch has sentences of one length, so nothing is computed for padding.
        batches = []
        for length, group in groupby(
            sorted(encodings, key=lambda x: (len(encodings[x]), x)), lambda x: len(encodings[x])
        ):
            same, size = list(group), max(1, self._runtime.batch_size(**TOKENS_AT_ONCE) // length)
            batches += [same[start : start + size] for start in range(0, len(same), size)]
        with self._lock:
            done = self._runtime.map(
                lambda batch: self._halving.map(self._embed, [encodings[x] for x in batch]), batches
            )
            done = track(done, len(batches), "BERTScore") if len(batches) > QUIET_BATCHES else done
            found = dict(zip(chain(*batches), (own for parts in done for own in chain(*parts)), strict=True))
        return [found[text] for text in texts]

    @torch.inference_mode()
    def _embed(self, encodings: Sequence[Encoding]) -> list[TokenVectors]:
        ids = torch.tensor([encoding.ids for encoding in encodings], device=self._runtime.device)
        vectors = functional.normalize(self._model(input_ids=ids).last_hidden_state, dim=-1).half().cpu().numpy()
        return [*map(TokenVectors, vectors, map(_weights, encodings))]


def _weights(encoding: Encoding) -> np.ndarray:
    is_word = 1 - np.array(encoding.special_tokens_mask, np.float32)
    return is_word / max(is_word.sum(), 1)
