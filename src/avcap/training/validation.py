"""Measuring a system on the validation clips after each epoch."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from avcap.kernels.loss import word_loss
from avcap.kernels.memory import Halving
from avcap.kernels.runtime import Runtime
from avcap.metrics.scorer import Scorer
from avcap.models.trained_model import TrainedModel
from avcap.search.generate import generate
from avcap.settings.captioner import SearchSettings
from avcap.training.examples import Examples, Hand

QUICK_SEARCH = SearchSettings(nbest=1, beam=3)


class Validation:
    def __init__(
        self, system: TrainedModel, examples: Examples, references: Mapping[str, Sequence[str]], runtime: Runtime
    ) -> None:
        self.system, self.examples, self.runtime = system, examples, runtime
        self.criterion, self._halving = examples.settings.select_by, Halving()
        self.scorer = None if self.criterion == "loss" else Scorer(references, metrics=(self.criterion,))

    @torch.no_grad()
    def measure(self) -> dict[str, float]:
        batches = self.examples.batches(np.random.default_rng(0))
        total = sum(sum(self._halving.map(self._loss, batch)) for batch in batches)
        measures = {"loss": total / self.examples.word_count}
        if self.scorer and np.isfinite(total):
            lists = generate(self.system, self.examples.features, QUICK_SEARCH, self.runtime)
            measures |= self.scorer.corpus({clip_id: found[0].caption for clip_id, found in lists})
        return {f"val_{name}": value for name, value in measures.items()}

    def _loss(self, hands: Sequence[Hand]) -> float:
        with self.runtime.autocast():
            hidden, words = self.system.captioner(*self.examples.collate(hands))
            return word_loss(hidden, self.system.captioner.output, words).item()

    def merit(self, measures: Mapping[str, float]) -> float:
        """Higher is better."""
        return measures[f"val_{self.criterion}"] * (-1 if self.criterion == "loss" else 1)
