"""The training loop, with early stopping and checkpoints."""

import copy
import io
import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import torch

from avcap.core.atomic import atomic_path
from avcap.core.errors import UserError
from avcap.core.progress import JobProgress, Outlook, report
from avcap.kernels.runtime import Runtime
from avcap.metrics.tokenizer import tokenize
from avcap.models.batch import ClipFeatures
from avcap.models.trained_model import Input, TrainedModel
from avcap.models.vocabulary import Vocabulary
from avcap.settings.captioner import ModelSettings, TrainingSettings
from avcap.training.examples import Augmentation, Examples
from avcap.training.trainer import Trainer
from avcap.training.validation import Validation

CHECKPOINT_VERSION = 3  # increase it when the layout of the trainer's state changes
SECONDS_PER_CHECKPOINT = 60.0
MIN_GAIN = 1e-3  # a smaller gain can still make an epoch the best one, but does not reset the patience
DIVERGED_HINT = "Lower training.learning_rate, or look for values in the features that are not finite."

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingData:
    inputs: list[Input]
    features: Mapping[str, ClipFeatures]
    train: Mapping[str, Sequence[str]]  # captions, by clip
    val: Mapping[str, Sequence[str]]
    words: Vocabulary = field(default_factory=Vocabulary)  # included even if they are rare in `train`
    augmentations: Mapping[int, Augmentation] = field(default_factory=dict)  # by the index of the input


@dataclass(frozen=True)
class Fitted:
    system: TrainedModel
    best_epoch: int
    history: list[dict[str, float]]


class Diverged(UserError):
    """The loss became NaN or infinite. `best` is the best epoch before that, if there was one."""

    def __init__(self, message: str, best: Fitted | None) -> None:
        super().__init__(message)
        self.best = best


def fit(
    data: TrainingData,
    model: ModelSettings,
    settings: TrainingSettings,
    runtime: Runtime,
    name: str = "system",
    pretrained: TrainedModel | None = None,
    checkpoint: Path | None = None,
) -> Fitted:
    """Train until validation stops improving, and return the best epoch. An existing `checkpoint` is resumed."""
    train, val = ({i: [*map(tokenize, split[i])] for i in split} for split in (data.train, data.val))
    system = _initial_model(data, list(chain(*train.values())), model, settings, runtime, pretrained)
    examples = Examples(system, data.features, train, settings, data.augmentations)
    validation = Validation(system, Examples(system, data.features, val, settings), data.val, runtime)
    trainer = Trainer(system.captioner, settings, runtime)
    history: list[dict[str, float]] = []
    best_weights: dict[str, torch.Tensor] = {}
    if checkpoint and checkpoint.exists():
        saved = torch.load(checkpoint, runtime.device, weights_only=True)
        trainer.load_state_dict(saved["trainer"])
        history, best_weights = saved["history"], saved["best"]
        log.info("Resuming after epoch %d", len(history))

    def best() -> Fitted:
        system.captioner.load_state_dict(best_weights)
        return Fitted(system, int(np.argmax(scores)) + 1, history)

    def validated(measures: Mapping[str, float]) -> str:
        return f"val {settings.select_by} {measures[f'val_{settings.select_by}']:.3f}"

    def outlook() -> Outlook:
        """Training stops after `patience` more epochs if none of them gains, and at `max_epochs` otherwise."""
        most = settings.max_epochs - len(history) - 1
        least = min(most, ceil(patience) - _epochs_without_gain(scores) - 1)
        if not history:
            return Outlook("", (least, most))
        return Outlook(validated(history[-1]), (least, most), float(np.median([x["seconds"] for x in history[-9:]])))

    scores = [validation.score(measures) for measures in history]
    patience = max(settings.patience, settings.patience_updates / len(examples))
    saved_at = time.monotonic()
    while len(history) < settings.max_epochs and _epochs_without_gain(scores) < patience:
        epoch, started = len(history) + 1, time.monotonic()
        loss = trainer.run_epoch(examples, epoch, name, outlook())
        measures = {"train_loss": loss, **(validation.measure() if np.isfinite(loss) else {})}
        if not np.isfinite(sum(measures.values())):
            message = f"The loss of {name} became {sum(measures.values())} in epoch {epoch}. {DIVERGED_HINT}"
            raise Diverged(message, best() if history else None)
        history.append({"epoch": epoch, **measures, "seconds": time.monotonic() - started})
        log.info(", ".join(f"{key} {value:.4g}" for key, value in history[-1].items()))
        scores.append(validation.score(measures))
        if np.argmax(scores) == epoch - 1:
            best_weights = copy.deepcopy(system.captioner.state_dict())
        if checkpoint and time.monotonic() - saved_at >= SECONDS_PER_CHECKPOINT:
            _save(checkpoint, {"trainer": trainer.state_dict(), "history": history, "best": best_weights})
            saved_at = time.monotonic()
    fitted = best()
    summary = f"best epoch {fitted.best_epoch} of {len(history)}, {validated(history[fitted.best_epoch - 1])}"
    report(JobProgress(note=summary))
    return fitted


def _save(checkpoint: Path, state: dict[str, Any]) -> None:
    buffer = io.BytesIO()  # torch's own writer reports a full disk as a failed assertion
    torch.save(state, buffer)
    with atomic_path(checkpoint) as temporary:
        temporary.write_bytes(buffer.getbuffer())


def _epochs_without_gain(scores: Sequence[float]) -> int:
    best, since = -np.inf, 0
    for score in scores:
        best, since = (score, 0) if score > best + MIN_GAIN else (best, since + 1)
    return since


def _initial_model(
    data: TrainingData,
    captions: list[list[str]],
    model: ModelSettings,
    settings: TrainingSettings,
    runtime: Runtime,
    pretrained: TrainedModel | None,
) -> TrainedModel:
    vocabulary = (pretrained.vocabulary if pretrained else data.words).extended(captions, settings.min_word_count)
    if not vocabulary.words:
        raise UserError(
            f"No word occurs {settings.min_word_count} times in the training captions. Lower training.min_word_count."
        )
    torch.manual_seed(settings.seed)
    system = TrainedModel.untrained(data.inputs, vocabulary, model)
    captioner = system.captioner.to(runtime.device)
    with torch.no_grad():
        captioner.eval().check()
    if pretrained:
        # The pre-trained statistics and codebook are copied too, because the weights depend on them. Only the embedding
        # and output tables can be longer than before, with the new words at the end.
        saved = pretrained.captioner.state_dict()
        for key, tensor in captioner.state_dict().items():
            tensor[tuple(map(slice, saved[key].shape))] = saved[key]
    for k, preparation in enumerate(captioner.preparations):
        if not pretrained or preparation.is_blank:
            present = [x for clip_id in data.train if (x := data.features[clip_id][k]) is not None]
            preparation.fit(present, np.random.default_rng(settings.seed))
    return system
