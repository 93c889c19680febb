"""Updating a captioner's weights, an epoch at a time."""

import copy
from typing import Any

import numpy as np
import torch
from torch.nn import Parameter
from torch.optim import Adam, AdamW

from avcap.models.captioner import Captioner
from avcap.models.loss import word_loss
from avcap.progress import track
from avcap.runtime import Runtime
from avcap.settings.captioner import TrainingSettings
from avcap.training.examples import Examples

WARM_UP_UPDATES = 30
MAX_GRADIENT_NORM = 5.0
# AdamW shrinks the weights by this times the learning rate. RMSprop adds it to the gradient, as an L2 penalty.
WEIGHT_DECAY = {"adamw": 0.3, "rmsprop": 1e-5}
LEARNING_RATE = {"adamw": 2e-3, "rmsprop": 5e-4}


def _adamw(weights: list[Parameter], decay: float) -> Adam:
    return AdamW(weights, betas=(0.9, 0.99), weight_decay=decay, fused=True)


def _rmsprop(weights: list[Parameter], decay: float) -> Adam:
    """torch has no fused RMSprop. This is the same: Adam with no momentum, so far on that it corrects no bias."""
    optimiser = Adam(weights, betas=(0.0, 0.99), weight_decay=decay, fused=True)
    for weight in weights:
        moments = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
        optimiser.state[weight] = {"step": weight.new_tensor(1e4), **moments}
    return optimiser


class Trainer:
    """Also keeps `average`, a moving average of the weights. It is steadier, so it is what is validated and saved."""

    def __init__(self, captioner: Captioner, settings: TrainingSettings, runtime: Runtime) -> None:
        self.average, self.learner = captioner.eval(), copy.deepcopy(captioner).train()
        self.settings, self.runtime, self.updates = settings, runtime, 0
        self.weights = list(self.learner.parameters())
        self.rate = settings.learning_rate or LEARNING_RATE[settings.optimiser]
        decay = WEIGHT_DECAY[settings.optimiser] if settings.weight_decay is None else settings.weight_decay
        self.optimiser = (_adamw if settings.optimiser == "adamw" else _rmsprop)(self.weights, decay)

    def run_epoch(self, examples: Examples, epoch: int, name: str) -> float:
        """The mean loss for a word. Chance depends on the seed and epoch alone, so a resumed run is the same run."""
        random = np.random.default_rng([self.settings.seed, epoch])
        torch.manual_seed(random.integers(2**63))
        total = torch.zeros((), device=self.runtime.device)
        for batch, captions in track(examples.batches(random), len(examples), f"{name}, epoch {epoch}"):
            with self.runtime.autocast():
                hidden, words = self.learner(batch, captions)
                loss = word_loss(hidden, self.learner.output, words, self.settings.label_smoothing)
            # Not the batch's own mean, which would give the words of short captions more weight.
            loss = loss * (len(examples) / examples.word_count)
            self._update(loss)
            total += loss.detach()
        return total.item() / len(examples)

    def _update(self, loss: torch.Tensor) -> None:
        self.updates += 1
        self.optimiser.param_groups[0]["lr"] = self.rate * min(1, self.updates / WARM_UP_UPDATES)
        self.optimiser.zero_grad()
        loss.backward()
        # A fused optimiser divides the gradients by its `grad_scale` as it reads them, which clips them at no cost.
        norm = torch.nn.utils.get_total_norm([weight.grad for weight in self.weights if weight.grad is not None])
        self.optimiser.grad_scale = (norm / MAX_GRADIENT_NORM).clamp(min=1)  # type: ignore[attr-defined]
        self.optimiser.step()
        # The average is short at first, or the initial weights would linger in it.
        kept = min(self.settings.averaging, self.updates / (self.updates + 9))
        with torch.no_grad():
            torch._foreach_lerp_(tuple(self.average.parameters()), tuple(self.weights), 1 - kept)

    def state_dict(self) -> dict[str, Any]:
        parts = {name: getattr(self, name).state_dict() for name in ("average", "learner", "optimiser")}
        return {**parts, "updates": self.updates}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in ("average", "learner", "optimiser"):
            getattr(self, name).load_state_dict(state[name])
        self.updates = state["updates"]
