"""A memory: groups of captions with their vectors, which gives a clip the captions of the groups nearest to it."""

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
from avcap.formats.outputs import Hypothesis
from avcap.kernels.runtime import Runtime
from avcap.metrics.cider import Idf, cider_matrix
from avcap.models.batch import ClipFeatures
from avcap.search.mbr import choose
from avcap.settings.texts import MemorySettings

# A group that is near to every clip says little of any one. So each loses a share of its similarity to the usual clip.
USUAL_CLIP_SHARE = 0.5
CLIPS_AT_ONCE = 64


@dataclass(frozen=True)
class Index:
    """One encoder's view of the groups."""

    name: str
    features: dict[str, Any]  # the encoder's settings
    groups: Tensor  # (groups, width), in float16
    usual: Tensor  # (width,); taken from each clip's vector

    @classmethod
    def of(cls, name: str, features: dict[str, Any], groups: np.ndarray, clips: Sequence[np.ndarray] = ()) -> "Index":
        """`clips` are the training clips' features, if there are any."""
        usual = np.zeros(groups.shape[1], np.float32)
        if clips:
            usual = USUAL_CLIP_SHARE * np.mean([direction(vectors) for vectors in clips], axis=0)
        return cls(name, features, torch.from_numpy(groups), torch.from_numpy(usual))


@dataclass(frozen=True)
class Memory:
    groups: list[list[str]]
    spaces: list[Index]
    idf: Idf
    settings: MemorySettings

    def retrieve(
        self, clips: Mapping[str, ClipFeatures], runtime: Runtime, threads: int = 1
    ) -> Iterator[tuple[str, list[Hypothesis]]]:
        """Each clip's list. It is empty for a clip with no pictures."""
        return zip(clips, each_ahead(self._listed, self._nearest(list(clips.values()), runtime), threads), strict=True)

    def _nearest(self, clips: Sequence[ClipFeatures], runtime: Runtime) -> Iterator[list[tuple[int, float]]]:
        """For each clip, the likeliest groups and their odds."""
        tables = [space.groups.to(runtime.device, torch.float32) for space in self.spaces]
        for start in range(0, len(clips), CLIPS_AT_ONCE):
            some = clips[start : start + CLIPS_AT_ONCE]
            is_seen = [all(vectors is not None for vectors in clip) for clip in some]
            seen = [clip for clip, yes in zip(some, is_seen, strict=True) if yes]
            logits = torch.zeros(len(seen), len(self.groups), device=runtime.device)
            for space, table, own in zip(self.spaces, tables, zip(*seen, strict=True), strict=False):
                queries = torch.from_numpy(np.stack([*map(direction, own)])) - space.usual
                similarity = queries.to(runtime.device) @ table.T
                # In deviations, which mean the same for any encoder, and for groups of any size.
                logits += similarity / similarity.std(1, keepdim=True).clamp(min=1e-9)
            best, groups = logits.mul_(self.settings.sharpness / len(tables)).topk(
                min(self.settings.nbest, len(self.groups))
            )
            found = map(partial(zip, strict=True), groups.tolist(), best.double().softmax(1).tolist())
            yield from ([*next(found)] if yes else [] for yes in is_seen)

    def _listed(self, nearest: list[tuple[int, float]]) -> list[Hypothesis]:
        """A group's probability is shared among its captions."""
        shares = ((text, odds / len(self.groups[at])) for at, odds in nearest if odds for text in self.groups[at])
        mass: dict[str, float] = defaultdict(float)
        for text, share in islice(shares, self.settings.nbest):
            mass[text] += share
        if not mass:
            return []
        # The likeliest caption is one annotator's whim. The one that agrees best with all leads, as its equal.
        [leader] = choose([(1.0, _hypotheses(mass))], lambda found: cider_matrix(found.tokens, self.idf), [1.0])
        return _hypotheses({leader: 0.0, **mass} | {leader: max(mass.values())})


def direction(vectors: np.ndarray) -> np.ndarray:
    """A clip as one unit vector."""

    def unit(x: np.ndarray) -> np.ndarray:
        return x / np.linalg.norm(x, axis=-1, keepdims=True).clip(min=1e-12)

    return unit(unit(vectors).mean(0))


def _hypotheses(mass: Mapping[str, float]) -> list[Hypothesis]:
    total = sum(mass.values())
    return [Hypothesis(text, round(log(mass[text] / total), 5)) for text in sorted(mass, key=lambda text: -mass[text])]
