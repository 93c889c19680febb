"""Which modality, and which moment of it, a captioner attended to for each word."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from avcap.encoders.base import Encoder, VisualEncoder
from avcap.encoders.catalog import encoder_from_features
from avcap.encoders.windows import window_starts
from avcap.kernels.memory import Halving
from avcap.kernels.runtime import Runtime
from avcap.media.frames import FPS
from avcap.models.batch import ClipFeatures, in_batches
from avcap.models.trained_model import TrainedModel

CLIPS_PER_BATCH = 64


def modality_attention(
    system: TrainedModel,
    features: Mapping[str, ClipFeatures],
    captions: Mapping[str, str],
    runtime: Runtime,
    lengths: Mapping[str, Mapping[str, float]] | None = None,
) -> Iterator[dict[str, Any]]:
    """A record for each clip, or none if the model has no attention. For each modality and word, a record gives:

    - `attention`: the modality's weight beta, if the model weighs its modalities;
    - `moments`: the time in seconds of the vector with the largest alpha, if the clip has several vectors;
    - `peaks`: that alpha.

    The last two need the clips' `lengths` in seconds, by modality.
    """
    model = system.captioner
    encoders = [encoder_from_features(entry.features) for entry in system.inputs] if lengths else []

    def records(clip_ids: Sequence[str]) -> Iterator[dict[str, Any]]:
        words = {clip_id: system.vocabulary.words_of(captions[clip_id]) for clip_id in clip_ids}
        encoded = pad_sequence([torch.tensor(system.vocabulary.encode(caption)) for caption in words.values()], True)
        with torch.inference_mode(), runtime.autocast():
            sources, state = model.encode(model.collate([features[clip_id] for clip_id in words]))
            alpha, beta = model.explain(encoded.to(runtime.device), sources, state)
        if alpha is None and beta is None:
            return
        weights = None if beta is None else _rounded(beta.transpose(1, 2))
        peaks, places = [_rounded(a.amax(-1)) for a in alpha or ()], [a.argmax(-1).tolist() for a in alpha or ()]
        for row, (clip_id, caption) in enumerate(words.items()):
            record: dict[str, Any] = {"id": clip_id, "words": caption, "attention": {}, "moments": {}, "peaks": {}}
            for k, (entry, vectors) in enumerate(zip(system.inputs, features[clip_id], strict=True)):
                if weights:
                    record["attention"][entry.name] = weights[row][k][: len(caption)]
                if lengths and peaks and vectors is not None and len(vectors) > 1:
                    times = vector_times(encoders[k], len(vectors), lengths[encoders[k].modality][clip_id])
                    record["moments"][entry.name] = [round(times[place], 2) for place in places[k][row][: len(caption)]]
                    record["peaks"][entry.name] = peaks[k][row][: len(caption)]
            yield record

    halving = Halving()
    for batch in in_batches(captions, features.__getitem__, CLIPS_PER_BATCH):
        yield from chain(*halving.map(lambda clip_ids: list(records(clip_ids)), batch))


def vector_times(encoder: Encoder, vectors: int, seconds: float) -> list[float]:
    """The time at the middle of each vector's window. If the windows are unknown, they divide the clip equally."""
    if isinstance(encoder, VisualEncoder):
        starts = window_starts(encoder, round(seconds * FPS))
        if len(starts) == vectors:
            return [(start + (encoder.window - 1) / 2) / FPS for start in starts]
    return [(place + 0.5) * seconds / vectors for place in range(vectors)]


def _rounded(weights: torch.Tensor) -> list[Any]:
    return weights.cpu().double().round(decimals=3).tolist()
