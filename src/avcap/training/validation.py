"""Scoring a model on the validation clips after each epoch."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import torch

from avcap.decoding.generate import generate
from avcap.kernels.loss import word_loss
from avcap.kernels.memory import Halving
from avcap.kernels.runtime import Runtime
from avcap.metrics.scorer import Scorer
from avcap.models.trained_model import TrainedModel
from avcap.settings.captioner import SearchSettings
from avcap.training.examples import Example, Examples

QUICK_SEARCH = SearchSettings(nbest=1, beam=3)


class Validation:
    def __init__(
        self, model: TrainedModel, examples: Examples, references: Mapping[str, Sequence[str]], runtime: Runtime
    ) -> None:
        self.model, self.examples, self.runtime = model, examples, runtime
        self.criterion, self._halving = examples.settings.select_by, Halving()
        self.scorer = None if self.criterion == "loss" else Scorer(references, metrics=(self.criterion,))

    @torch.no_grad()
    def measure(self) -> dict[str, float]:
        random = np.random.default_rng(0)
        loss = partial(self._loss, random=random)
        total = sum(sum(self._halving.map(loss, batch)) for batch in self.examples.batches(random))
        measures = {"loss": total / self.examples.word_count}
        if self.scorer and np.isfinite(total):
            lists = generate(self.model, self.examples.features, QUICK_SEARCH, self.runtime)
            measures |= self.scorer.corpus({clip_id: nbest[0].caption for clip_id, nbest in lists})
        return {f"val_{name}": value for name, value in measures.items()}

    def _loss(self, batch: Sequence[Example], random: np.random.Generator) -> float:
        with self.runtime.autocast():
            hidden, words = self.model.captioner(*self.examples.collate(batch, random))
            return word_loss(hidden, self.model.captioner.output, words).item()

    def score(self, measures: Mapping[str, float]) -> float:
        """The value by which epochs are compared. Higher is better."""
        return measures[f"val_{self.criterion}"] * (-1 if self.criterion == "loss" else 1)
