"""A retrieval memory: groups of captions with their embeddings. A clip gets the captions of the nearest groups."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from math import log
from typing import Any

import numpy as np
import torch
from torch import Tensor

from avcap.core.prefetch import each_ahead
from avcap.decoding.mbr import choose
from avcap.encoders.text_encoders import clip_embedding
from avcap.formats.outputs import Hypothesis
from avcap.kernels.runtime import Runtime
from avcap.metrics.cider import Idf, cider_matrix
from avcap.models.batch import ClipFeatures
from avcap.retrieval.discriminant import MIN_CLIPS, fit_discriminant
from avcap.settings.texts import MemorySettings

# Some groups (hubs) are close to every clip. If there are too few training clips to fit a discriminant, this much of
# their mean is subtracted from a query, which demotes those groups.
CENTRING = 0.5
CLIPS_AT_ONCE = 64


@dataclass(frozen=True)
class Index:
    """Scores the groups for a clip's embedding in one encoder's space, as (clip - usual) @ groups.T + biases."""

    name: str
    features: dict[str, Any]  # the encoder's settings
    groups: Tensor  # (groups, width), in float16
    usual: Tensor  # (width,)
    biases: Tensor  # (groups,)

    @classmethod
    def of(
        cls, name: str, features: dict[str, Any], groups: np.ndarray, clips: Sequence[np.ndarray | None] = ()
    ) -> "Index":
        """`groups` are the groups' embeddings. `clips` are the features of the first groups' clips, where known."""
        table, biases = torch.from_numpy(groups), torch.zeros(len(groups))
        seen = {at: torch.from_numpy(clip_embedding(x)) for at, x in enumerate(clips) if x is not None}
        if not seen:
            return cls(name, features, table, torch.zeros(groups.shape[1]), biases)
        embeddings = torch.stack([*seen.values()])
        if len(seen) < MIN_CLIPS:
            return cls(name, features, table, CENTRING * embeddings.mean(0), biases)
        return cls(name, features, *fit_discriminant(table, table[list(seen)], embeddings))


@dataclass(frozen=True)
class Memory:
    groups: list[list[str]]
    spaces: list[Index]
    idf: Idf
    settings: MemorySettings

    def retrieve(
        self, clips: Mapping[str, ClipFeatures], runtime: Runtime, threads: int = 1
    ) -> Iterator[tuple[str, list[Hypothesis]]]:
        """Each clip's n-best list, which is empty for a clip with no video."""
        return zip(clips, each_ahead(self._nbest, self._nearest(list(clips.values()), runtime), threads), strict=True)

    def _nearest(self, clips: Sequence[ClipFeatures], runtime: Runtime) -> Iterator[list[tuple[int, float]]]:
        """For each clip, the indices and probabilities of its nearest groups."""
        tables = [space.groups.to(runtime.device, torch.float32) for space in self.spaces]
        for start in range(0, len(clips), CLIPS_AT_ONCE):
            batch = clips[start : start + CLIPS_AT_ONCE]
            has_video = [all(vectors is not None for vectors in clip) for clip in batch]
            usable = [clip for clip, yes in zip(batch, has_video, strict=True) if yes]
            logits = torch.zeros(len(usable), len(self.groups), device=runtime.device)
            for space, table, features in zip(self.spaces, tables, zip(*usable, strict=True), strict=False):
                queries = torch.from_numpy(np.stack([*map(clip_embedding, features)])) - space.usual
                similarity = torch.addmm(space.biases.to(runtime.device), queries.to(runtime.device), table.T)
                # Dividing by the standard deviation makes similarities comparable across encoders and group sizes.
                logits += similarity / similarity.std(1, keepdim=True).clamp(min=1e-9)
            logits *= self.settings.sharpness / len(tables)
            best, groups = logits.topk(min(self.settings.nbest, len(self.groups)))
            found = map(partial(zip, strict=True), groups.tolist(), best.double().softmax(1).tolist())
            yield from ([*next(found)] if yes else [] for yes in has_video)

    def _nbest(self, nearest: list[tuple[int, float]]) -> list[Hypothesis]:
        """Each group's probability is divided equally among its captions."""
        shares = ((text, p / len(self.groups[group])) for group, p in nearest if p for text in self.groups[group])
        mass: dict[str, float] = defaultdict(float)
        for text, share in islice(shares, self.settings.nbest):
            mass[text] += share
        if not mass:
            return []
        # The most probable caption is just one annotator's wording. So put the MBR choice first instead, by raising its
        # probability to the maximum.
        [consensus] = choose([(1.0, _hypotheses(mass))], lambda found: cider_matrix(found.tokens, self.idf), [1.0])
        return _hypotheses({consensus: 0.0, **mass} | {consensus: max(mass.values())})


def _hypotheses(mass: Mapping[str, float]) -> list[Hypothesis]:
    total = sum(mass.values())
    return [Hypothesis(text, round(log(mass[text] / total), 5)) for text in sorted(mass, key=lambda text: -mass[text])]
