"""BERTScore F1 (Zhang et al., 2020), as the `bert-score` package gives it by default: no IDF weights, no rescaling."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from avcap.core.errors import UserError
from avcap.encoders.hub import config_of, model_folder
from avcap.metrics.base import Metric, Statistics, Utility, UtilityContext

if TYPE_CHECKING:
    from torch import Tensor

    from avcap.embedding_metrics.token_encoder import TokenEncoder, TokenVectors
    from avcap.metrics.sentences import References, Sentences

DEFAULT_MODEL = "FacebookAI/roberta-large@722cf37b1afa9454edce342e7895e588b6ff1d59"
# The layers that the paper's authors chose on WMT16, and that published scores therefore use.
LAYERS = {
    "roberta-large": 17,
    "roberta-base": 10,
    "distilroberta-base": 5,
    "bert-base-uncased": 9,
    "bert-large-uncased": 18,
    "distilbert-base-uncased": 5,
    "bert-base-chinese": 8,
    "bert-base-multilingual-cased": 9,
    "distilbert-base-multilingual-cased": 5,
    "xlm-roberta-base": 9,
    "xlm-roberta-large": 17,
}
SIMILARITIES_AT_ONCE = 1 << 24


class BertScore(Metric):
    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        """`model` is a hub name or a folder, which may end in #LAYER."""
        self._model, _, layer = model.partition("#")
        self._name = Path(self._model).name.partition("@")[0]
        if not layer.isdecimal() and (layer or self._name not in LAYERS):
            raise UserError(f"Say which layer of {self._model} BERTScore should read, as in bertscore={self._model}#9.")
        self._layer = int(layer) if layer else LAYERS[self._name]

    def fetch(self) -> None:
        self._folder()

    def signature(self) -> str:
        revision = "" if Path(self._model).is_dir() else f"@{self._folder().name[:8]}"
        return f"{self._name}{revision}#{self._layer}"

    def prepare(self, references: References) -> Statistics:
        encoder = self._encoder()
        by_clip = references.by_clip(encoder(references.texts))

        def statistics(captions: Sentences, clips: np.ndarray) -> np.ndarray:
            scores = [f1([own], by_clip[clip]).max() for own, clip in zip(encoder(captions.texts), clips, strict=True)]
            return np.column_stack([scores, np.ones(len(scores))])

        return statistics

    def utility(self, context: UtilityContext) -> Utility:
        encoder = self._encoder()

        def matrix(hypotheses: Sentences) -> np.ndarray:
            found = encoder(hypotheses.texts)
            lengths = [len(own.vectors) for own in found]
            rows = max(1, SIMILARITIES_AT_ONCE // (sum(lengths) * max(lengths)))
            return np.vstack([f1(found[start : start + rows], found) for start in range(0, len(found), rows)])

        return matrix

    def _folder(self) -> Path:
        config = config_of(self._model)
        if config.get("is_encoder_decoder"):
            raise UserError(f"BERTScore needs an encoder such as BERT or RoBERTa, but {self._model} has a decoder too.")
        layers = config.get("num_hidden_layers") or config.get("n_layers") or 0
        if not 1 <= self._layer <= layers:
            raise UserError(
                f"{self._model} has the layers 1 to {layers}, so BERTScore cannot read layer {self._layer}."
            )
        return model_folder(self._model, "tokenizer.json")

    def _encoder(self) -> TokenEncoder:
        from avcap.embedding_metrics.token_encoder import TokenEncoder

        return TokenEncoder(self._folder(), self._layer, self.resources.start_runtime())


def f1(captions: Sequence[TokenVectors], references: Sequence[TokenVectors]) -> np.ndarray:
    """As (captions, references). Each token is matched to the most similar token of the other sentence."""
    (x, x_weights, x_starts), (y, y_weights, y_starts) = _concatenate(captions), _concatenate(references)
    cosines = (x @ y.T).numpy()
    precision = np.add.reduceat(np.maximum.reduceat(cosines, y_starts, axis=1) * x_weights[:, None], x_starts, axis=0)
    recall = np.add.reduceat(np.maximum.reduceat(cosines, x_starts, axis=0) * y_weights, y_starts, axis=1)
    return 2 * precision * recall / np.where(precision + recall == 0, 1, precision + recall)


def _concatenate(sentences: Sequence[TokenVectors]) -> tuple[Tensor, np.ndarray, np.ndarray]:
    """All tokens' vectors and weights, and where each sentence starts."""
    import torch

    vectors, weights = zip(*sentences, strict=True)
    starts = np.cumsum([0, *map(len, weights)])[:-1]
    # Normalising again removes most of the error that came from storing them in float16.
    unit_vectors = torch.nn.functional.normalize(torch.from_numpy(np.concatenate(vectors)).float())
    return unit_vectors, np.concatenate(weights), starts
