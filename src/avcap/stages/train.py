"""The training stage."""

import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from avcap.core.atomic import staged
from avcap.core.errors import UserError
from avcap.core.keys import digest
from avcap.encoders.catalog import with_revision
from avcap.formats.spreadsheet import write_csv
from avcap.models.trained_model import DESCRIPTION, Input, TrainedModel
from avcap.settings.captioner import ModelSettings, TrainingSettings
from avcap.settings.hardware import Hardware
from avcap.stages.coverage import read_selection
from avcap.stages.stored_features import load_features
from avcap.stages.texts import read_texts
from avcap.training.fit import CHECKPOINT_VERSION, Diverged, Fitted, TrainingData, fit
from avcap.training.text_clips import Texts, with_text_clips


def train(
    folder: Path,
    selection: Path,
    shards: Sequence[Path],
    pretrained: Path | None,
    texts: Path | None,
    text_vectors: Mapping[str, Path],
    settings: Mapping[str, Any],
    made_from: str,
    hardware: Hardware,
) -> None:
    """Write a system and its learning curve to `folder`. With `texts`, it learns from those too."""
    runtime, captions = hardware.start(), read_selection(selection)
    features, widths = load_features(shards, len(settings["inputs"]), [*captions["train"], *captions["val"]])
    inputs = [
        Input(width=width, **with_revision(entry)) for entry, width in zip(settings["inputs"], widths, strict=True)
    ]
    for k, entry in enumerate(inputs):
        if all(features[clip_id][k] is None for clip_id in captions["train"]):
            print(f"avcap: no training clip has anything for {entry.name} to read.", file=sys.__stderr__)
    data, training = (
        TrainingData(inputs, features, captions["train"], captions["val"]),
        TrainingSettings(**settings["training"]),
    )
    if texts:
        vectors = {name: np.load(file) for name, file in text_vectors.items()}
        data = with_text_clips(data, Texts(*read_texts(texts), vectors), training)

    # Named for its settings and inputs, so that nothing else ever resumes it.
    checkpoint = folder / ".resume" / f"{digest([CHECKPOINT_VERSION, made_from])}.pt"
    facts = {**settings["training"], "precision": runtime.precision, "pretrained": pretrained is not None}
    try:
        fitted = fit(
            data,
            ModelSettings(**settings["model"]),
            training,
            runtime,
            folder.name,
            TrainedModel.load(pretrained) if pretrained else None,
            checkpoint,
        )
        _save(fitted, folder, facts)
    except (Diverged, OSError) as error:
        message = str(error).rstrip(".") + "."
        if isinstance(error, Diverged) and error.best:
            _save(error.best, folder / "before-divergence", facts)
            message += f" The best epoch until then is in {folder / 'before-divergence'}."
        if (folder / DESCRIPTION).exists():
            message += f" The last finished model is still in {folder}."
        raise UserError(message) from error
    shutil.rmtree(checkpoint.parent, ignore_errors=True)


def _save(fitted: Fitted, folder: Path, facts: dict[str, Any]) -> None:
    with staged(folder) as new:
        fitted.system.save(new, facts | {"best_epoch": fitted.best_epoch})
        write_csv(new / "history.csv", list(fitted.history[0]), fitted.history)
