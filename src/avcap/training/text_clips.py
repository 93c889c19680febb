"""Synthetic features for captions without videos, so that a decoder can be pre-trained on text alone.

In a joint image-text space, a clip's mean feature is predicted by a linear regression (one slope and an intercept) from
the mean embedding of its captions. Adding noise that resembles the residuals gives features for any captions.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
import torch

from avcap.core.errors import UserError
from avcap.metrics.tokenizer import tokenize
from avcap.models.batch import ClipFeatures
from avcap.models.vocabulary import Vocabulary
from avcap.settings.captioner import TrainingSettings
from avcap.training.fit import TrainingData

# Noise levels, relative to the residuals' deviation. One part has the residuals' covariance. The other is isotropic,
# because a small training set does not span all directions.
CORRELATED_NOISE, ISOTROPIC_NOISE = 0.55, 0.4
MIN_TRAIN_WORD_COUNT = 2  # for the real clips' words, even if pre-training sets a higher min_word_count


@dataclass(frozen=True)
class Texts:
    train_ids: Sequence[str]  # the ids of the training clips, whose captions are the first `groups`
    groups: Sequence[Sequence[str]]
    vectors: Mapping[str, np.ndarray]  # (groups, width), by the name of each input that has a text tower


def with_text_clips(data: TrainingData, texts: Texts, settings: TrainingSettings) -> TrainingData:
    """`data` plus a synthetic clip for each example from `texts`. These lack the inputs that have no text tower."""
    examples = list(_split_groups(texts, settings.captions_per_clip))
    groups = np.array([group for group, _ in examples], np.int64)
    random = np.random.default_rng(settings.seed)
    synthetic = [
        _synthetic_features(data, k, texts, groups, random) if entry.name in texts.vectors else None
        for k, entry in enumerate(data.inputs)
    ]
    features: dict[str, ClipFeatures] = dict(data.features)
    train = dict(data.train)
    for place, (_, captions) in enumerate(examples):
        name = f"\0{place}"  # no real id contains a NUL
        features[name], train[name] = [None if x is None else x[place, None] for x in synthetic], captions
    tokens = (tokenize(caption) for captions in data.train.values() for caption in captions)
    return replace(data, features=features, train=train, words=Vocabulary().extended(tokens, MIN_TRAIN_WORD_COUNT))


def _split_groups(texts: Texts, size: int) -> Iterator[tuple[int, Sequence[str]]]:
    for group in range(len(texts.train_ids), len(texts.groups)):
        captions = sorted(texts.groups[group], key=len)  # so that batches have little padding
        for places in np.array_split(range(len(captions)), ceil(len(captions) / size)):
            yield group, captions[places[0] : places[-1] + 1]


def _synthetic_features(
    data: TrainingData, k: int, texts: Texts, groups: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    vectors = torch.from_numpy(texts.vectors[data.inputs[k].name]).float()
    stored = [data.features[i][k] if i in data.train else None for i in texts.train_ids]
    real = {group: features for group, features in enumerate(stored) if features is not None}
    if len(real) < 2:
        raise UserError(f"Pre-training on texts needs at least two training clips that {data.inputs[k].name} can see.")
    clips, captions = torch.from_numpy(np.stack([x.mean(0) for x in real.values()])), vectors[list(real)]
    x, y = captions - captions.mean(0), clips - clips.mean(0)
    slope = (x * y).sum() / x.square().sum().clamp(min=1e-12)
    covariance = CORRELATED_NOISE**2 * (y - slope * x).T.cov().double()
    covariance.diagonal().add_((ISOTROPIC_NOISE / CORRELATED_NOISE) ** 2 * covariance.diagonal().mean() + 1e-12)
    noise = torch.from_numpy(random.standard_normal((len(groups), y.shape[1]), np.float32))
    predicted = (vectors - captions.mean(0)).mul_(slope).add_(clips.mean(0))
    return predicted[groups].addmm_(noise, torch.linalg.cholesky(covariance).float().T).numpy()
