"""Optimising a captioner's weights, one epoch at a time."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from avcap.core.progress import Outlook, track
from avcap.kernels.loss import word_loss
from avcap.kernels.memory import Halving
from avcap.kernels.optimisers import Optimiser, move_towards
from avcap.kernels.runtime import Runtime
from avcap.models.captioner import Captioner
from avcap.settings.captioner import TrainingSettings
from avcap.training.examples import Example, Examples

WARM_UP_UPDATES = 30
MAX_GRADIENT_NORM = 5.0
# AdamW shrinks the weights by this times the learning rate. RMSprop adds it to the gradient, as an L2 penalty.
WEIGHT_DECAY = {"adamw": 0.3, "rmsprop": 1e-5}
LEARNING_RATE = {"adamw": 2e-3, "rmsprop": 5e-4}
NO_OUTLOOK = Outlook()


class Trainer:
    """Trains `learner`. `average` is a moving average of its weights, and is the model that is validated and saved."""

    def __init__(self, captioner: Captioner, settings: TrainingSettings, runtime: Runtime) -> None:
        self.average, self.learner = captioner.eval(), copy.deepcopy(captioner).train()
        self.settings, self.runtime, self.updates = settings, runtime, 0
        self.weights = list(self.learner.parameters())
        self.rate = settings.learning_rate or LEARNING_RATE[settings.optimiser]
        decay = WEIGHT_DECAY[settings.optimiser] if settings.weight_decay is None else settings.weight_decay
        self.optimiser = Optimiser(settings.optimiser, self.weights, decay)
        self._halving = Halving()

    def run_epoch(self, examples: Examples, epoch: int, name: str, outlook: Outlook = NO_OUTLOOK) -> float:
        """Returns the mean loss per word. Randomness depends only on the seed and epoch, so resuming is exact."""
        random = np.random.default_rng([self.settings.seed, epoch])
        torch.manual_seed(random.integers(2**63))
        total, words_seen = torch.zeros((), device=self.runtime.device), 0

        def add_gradients(batch: Sequence[Example]) -> torch.Tensor:
            with self.runtime.autocast():
                hidden, words = self.learner(*examples.collate(batch, random))
                loss = word_loss(hidden, self.learner.output, words, self.settings.label_smoothing)
            # Divide by the mean number of words in a batch. Dividing by this batch's own number would give the words of
            # short captions more weight.
            loss = loss * (len(examples) / examples.word_count)
            loss.backward()
            return loss.detach()

        def with_loss() -> Outlook:
            """The mean loss of this epoch so far. It is read only when it is shown, since that waits for a GPU."""
            if not words_seen:
                return outlook
            loss = total.item() * examples.word_count / len(examples) / words_seen
            return replace(outlook, note=", ".join(filter(None, [f"loss {loss:.3f}", outlook.note])))

        for batch in track(examples.batches(random), len(examples), f"{name}, epoch {epoch}", with_loss):
            total += sum(self._halving.map(add_gradients, batch, reset=self.optimiser.zero_grad))
            words_seen += sum(len(caption) - 1 for _, captions in batch for caption in captions)
            self._update()
        # A user's module may have running statistics, as batch normalisation does.
        for kept, current in zip(self.average.buffers(), self.learner.buffers(), strict=True):
            kept.copy_(current)
        return total.item() / len(examples)

    def _update(self) -> None:
        self.updates += 1
        self.optimiser.step(self.rate * min(1, self.updates / WARM_UP_UPDATES), MAX_GRADIENT_NORM)
        # The decay starts low, so that the average soon forgets the random initial weights.
        decay = min(self.settings.averaging, self.updates / (self.updates + 9))
        move_towards(list(self.average.parameters()), self.weights, 1 - decay)

    def state_dict(self) -> dict[str, Any]:
        parts = {name: getattr(self, name).state_dict() for name in ("average", "learner")}
        return {**parts, "optimiser": self.optimiser.state, "updates": self.updates}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in ("average", "learner"):
            getattr(self, name).load_state_dict(state[name])
        self.optimiser.state, self.updates = state["optimiser"], state["updates"]
