"""Measuring a system on the validation clips after each epoch."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from avcap.decoding.generate import generate
from avcap.metrics.scorer import Scorer
from avcap.models.loss import word_loss
from avcap.models.system import System
from avcap.runtime import Runtime
from avcap.settings.captioner import SearchSettings
from avcap.training.examples import Examples

QUICK_SEARCH = SearchSettings(nbest=1, beam=3)


class Validation:
    def __init__(
        self, system: System, examples: Examples, references: Mapping[str, Sequence[str]], runtime: Runtime
    ) -> None:
        self.system, self.examples, self.runtime = system, examples, runtime
        self.criterion = examples.settings.select_by
        self.scorer = None if self.criterion == "loss" else Scorer(references, metrics=(self.criterion,))

    @torch.no_grad()
    def measure(self) -> dict[str, float]:
        total, words = 0.0, 0
        for batch, captions in self.examples.batches(np.random.default_rng(0)):
            with self.runtime.autocast():
                hidden, targets = self.system.captioner(batch, captions)
                total += word_loss(hidden, self.system.captioner.output, targets).item()
            words += len(targets)
        measures = {"loss": total / words}
        if self.scorer and np.isfinite(total):
            lists = generate(self.system, self.examples.features, QUICK_SEARCH, self.runtime)
            measures |= self.scorer.corpus({clip_id: found[0].caption for clip_id, found in lists})
        return {f"val_{name}": value for name, value in measures.items()}

    def merit(self, measures: Mapping[str, float]) -> float:
        """Higher is better."""
        return measures[f"val_{self.criterion}"] * (-1 if self.criterion == "loss" else 1)
