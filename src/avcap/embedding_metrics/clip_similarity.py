"""A score without references, like CLIPScore (Hessel et al., 2021), but with one of avcap's video-text encoders."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np

from avcap.encoders.catalog import make_encoder
from avcap.encoders.xclip import XClip
from avcap.metrics.base import Metric, Statistics, Utility, UtilityContext
from avcap.retrieval.dual_encoders import aligned, tower_folder

if TYPE_CHECKING:
    from avcap.metrics.sentences import References, Sentences

RESCALING = 2.5  # CLIPScore's w
# The sampling of frames is part of the metric's definition, so the config's `encoders` do not change it. It is that of
# the `modern` preset, whose features are then shared.
SAMPLING: dict[str, dict[str, Any]] = {"siglip2": {"max_vectors": 8}, "xclip": {}}


class ClipSimilarity(Metric):
    """2.5 * max(0, cos(caption, clip)). A clip's embedding is the mean of its unit feature vectors."""

    needs_references = False

    def __init__(self, model: str, weights: str = "") -> None:
        self.encoder = aligned(make_encoder(model, SAMPLING[model] | ({"weights": weights} if weights else {})))

    def fetch(self) -> None:
        self._folder()

    def signature(self) -> str:
        revision = f"@{self._folder().name[:8]}" if self.encoder.hub_name else ""
        return Path(self.encoder.weights).name.partition("@")[0] + revision

    def prepare(self, references: References) -> Statistics:
        score = self._load()

        def statistics(captions: Sentences, clips: np.ndarray) -> np.ndarray:
            scores = score(captions.texts, [references.clip_ids[clip] for clip in clips])
            return np.column_stack([scores * [bool(tokens) for tokens in captions.tokens], np.ones(len(scores))])

        return statistics

    def utility(self, context: UtilityContext) -> Utility:
        """The other hypotheses play no part, so every column is the same and MBR picks the best-scoring caption."""
        score = self._load()

        def matrix(hypotheses: Sentences) -> np.ndarray:
            count = len(hypotheses.texts)
            return np.broadcast_to(score(hypotheses.texts, [hypotheses.clip_id] * count)[:, None], (count, count))

        return matrix

    def _folder(self) -> Path:
        return tower_folder(self.encoder.weights, type(self.encoder))

    def _load(self) -> Callable[[Sequence[str], Sequence[str]], np.ndarray]:
        """A function from captions and their clips' ids to scores. A clip without pictures gives 0."""
        from avcap.encoders.text_encoders import clip_embedding, clip_tower, siglip_tower

        features = self.resources.features_for(self.name)
        load_tower = clip_tower if isinstance(self.encoder, XClip) else siglip_tower
        tower = load_tower(self._folder(), self.resources.start_runtime())
        lock = Lock()  # MBR's threads take turns, since the tower already uses all cores

        def score(captions: Sequence[str], clip_ids: Sequence[str]) -> np.ndarray:
            distinct = list(dict.fromkeys(captions))
            with lock:
                texts = dict(zip(distinct, tower(distinct), strict=True))
            clips = {i: clip_embedding(vectors) for i in set(clip_ids) if (vectors := features[i]) is not None}
            cosines = [texts[x] @ clips[i] if i in clips else 0 for x, i in zip(captions, clip_ids, strict=True)]
            return RESCALING * np.array(cosines, float).clip(0)

        return score
