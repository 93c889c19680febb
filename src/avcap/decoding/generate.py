"""N-best lists for many clips, by beam search in batches."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from math import inf
from typing import Any

from torch import Tensor

from avcap.decoding.beam import beam_search
from avcap.formats.outputs import Hypothesis
from avcap.kernels.linear import fixed_weights
from avcap.kernels.memory import Halving
from avcap.kernels.runtime import Runtime
from avcap.models.batch import ClipFeatures, in_batches
from avcap.models.trained_model import TrainedModel
from avcap.settings.captioner import SearchSettings

MAX_CLIPS_PER_BATCH = 128


def generate(
    model: TrainedModel, clips: Mapping[str, ClipFeatures], settings: SearchSettings, runtime: Runtime
) -> Iterator[tuple[str, list[Hypothesis]]]:
    """Each clip's n-best list, in order. The features must already have been through `Captioner.reduce`."""
    hypotheses, halving = runtime.batch_size(cpu=400, gpu=12_800), Halving()
    prepared: dict[Tensor, Any] = {}

    def search(clip_ids: Sequence[str]) -> list[list[Hypothesis]]:
        with runtime.autocast(), fixed_weights(prepared):
            words, scores = beam_search(
                model.captioner, model.captioner.collate([clips[i] for i in clip_ids]), settings
            )
        return [
            [Hypothesis(model.vocabulary.decode(c), round(p, 5)) for c, p in zip(*found, strict=True) if p > -inf]
            for found in zip(words.tolist(), scores.tolist(), strict=True)
        ]

    size = min(MAX_CLIPS_PER_BATCH, max(1, hypotheses // settings.beam))
    batches = list(in_batches(clips, clips.__getitem__, size))
    for batch, pieces in zip(batches, runtime.map(partial(halving.map, search), batches), strict=True):
        yield from zip(batch, chain(*pieces), strict=True)
