"""Clips made up from text alone, so that a decoder can learn from captions whose videos nobody has.

A clip's mean vector is close to a line in its captions' mean vector, in a space that pictures and text share. The line,
and the spread of the training clips about it, give features for any other group of captions.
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

# Shares of the real spread: as it is, and the same in all directions, since a few clips show only some of them.
SHAPED_NOISE, EVEN_NOISE = 0.55, 0.4
OWN_WORD_COUNT = 2  # the real clips' words are learnt from the start, even where the texts' must be commoner


@dataclass(frozen=True)
class Texts:
    train_ids: Sequence[str]  # the first groups are these clips' captions
    groups: Sequence[Sequence[str]]
    vectors: Mapping[str, np.ndarray]  # (groups, width), by the name of each input that has a text tower


def with_text_clips(data: TrainingData, texts: Texts, settings: TrainingSettings) -> TrainingData:
    """`data`, and a made-up clip for each hand of the other captions. It lacks the inputs that have no text tower."""
    hands = list(_hands(texts, settings.captions_per_clip))
    groups = np.array([group for group, _ in hands], np.int64)
    random = np.random.default_rng(settings.seed)
    made_up = [
        _features(data, k, texts, groups, random) if entry.name in texts.vectors else None
        for k, entry in enumerate(data.inputs)
    ]
    features: dict[str, ClipFeatures] = dict(data.features)
    train = dict(data.train)
    for place, (_, captions) in enumerate(hands):
        name = f"\0{place}"  # which no real id is
        features[name], train[name] = [None if x is None else x[place, None] for x in made_up], captions
    own = (tokenize(caption) for captions in data.train.values() for caption in captions)
    return replace(data, features=features, train=train, words=Vocabulary().extended(own, OWN_WORD_COUNT))


def _hands(texts: Texts, size: int) -> Iterator[tuple[int, Sequence[str]]]:
    for group in range(len(texts.train_ids), len(texts.groups)):
        captions = sorted(texts.groups[group], key=len)  # a batch then has little padding
        for places in np.array_split(range(len(captions)), ceil(len(captions) / size)):
            yield group, captions[places[0] : places[-1] + 1]


def _features(data: TrainingData, k: int, texts: Texts, groups: np.ndarray, random: np.random.Generator) -> np.ndarray:
    vectors = torch.from_numpy(texts.vectors[data.inputs[k].name]).float()
    real = {
        at: own for at, i in enumerate(texts.train_ids) if i in data.train and (own := data.features[i][k]) is not None
    }
    if len(real) < 2:
        raise UserError(f"Pre-training on texts needs at least two training clips that {data.inputs[k].name} can see.")
    clips, captions = torch.from_numpy(np.stack([own.mean(0) for own in real.values()])), vectors[list(real)]
    x, y = captions - captions.mean(0), clips - clips.mean(0)
    slope = (x * y).sum() / x.square().sum().clamp(min=1e-12)
    covariance = SHAPED_NOISE**2 * (y - slope * x).T.cov().double()
    covariance.diagonal().add_((EVEN_NOISE / SHAPED_NOISE) ** 2 * covariance.diagonal().mean() + 1e-12)
    noise = torch.from_numpy(random.standard_normal((len(groups), y.shape[1]), np.float32))
    centres = (vectors - captions.mean(0)).mul_(slope).add_(clips.mean(0))
    return centres[groups].addmm_(noise, torch.linalg.cholesky(covariance).float().T).numpy()
