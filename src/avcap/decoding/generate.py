"""N-best lists for many clips."""

from collections.abc import Iterator, Mapping
from math import inf

from torch import Tensor

from avcap.decoding.beam import beam_search
from avcap.formats.outputs import Hypothesis
from avcap.models.batch import ClipFeatures, in_batches
from avcap.models.linear import fixed_weights
from avcap.models.system import System
from avcap.runtime import Runtime
from avcap.settings.captioner import SearchSettings

HYPOTHESES_PER_BATCH = {"cpu": 800, "cuda": 12_800}
MAX_CLIPS_PER_BATCH = 128


def generate(
    system: System, clips: Mapping[str, ClipFeatures], settings: SearchSettings, runtime: Runtime
) -> Iterator[tuple[str, list[Hypothesis]]]:
    """The lists, in the order of `clips`, whose features have been through the captioner's `reduce`."""
    size = min(MAX_CLIPS_PER_BATCH, max(1, HYPOTHESES_PER_BATCH[runtime.device.type] // settings.beam))
    prepared: dict[Tensor, Tensor] = {}
    for some in in_batches(clips, clips.__getitem__, size):
        with runtime.autocast(), fixed_weights(prepared):
            words, scores = beam_search(system.captioner, system.captioner.collate([clips[i] for i in some]), settings)
        for clip_id, captions, logprobs in zip(some, words.tolist(), scores.tolist(), strict=True):
            found = zip(captions, logprobs, strict=True)
            yield clip_id, [Hypothesis(system.vocabulary.decode(c), round(p, 5)) for c, p in found if p > -inf]
