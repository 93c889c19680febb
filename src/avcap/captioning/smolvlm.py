"""SmolVLM, a pretrained captioner from the hub."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import numpy as np
import torch

from avcap.captioning.model import Describe, Model
from avcap.formats.outputs import Hypothesis
from avcap.kernels.memory import Halving
from avcap.kernels.runtime import Runtime
from avcap.models.batch import ClipFeatures
from avcap.pretrained.smolvlm_frames import SmolVlmFrames

# The workflow sees a change to these two only if the version of SmolVlmFrames is raised.
REQUEST = "Describe this video in one short sentence."
MAX_TOKENS = 40


class SmolVlm(Model):
    clips_at_once = 8

    def __init__(self, name: str) -> None:
        self._frames = SmolVlmFrames(model="smolvlm", weights=name)
        self._frames.fetch()
        self.encoders, self.identity = [self._frames], [REQUEST, MAX_TOKENS]

    def load(self, runtime: Runtime) -> Describe:
        network, halving = self._frames.network(runtime), Halving()

        def answer(clips: Sequence[np.ndarray]) -> list[str]:
            return network.answer(torch.from_numpy(np.stack(clips)), REQUEST, MAX_TOKENS)

        def describe(clips: Mapping[str, ClipFeatures]) -> Iterator[tuple[str, list[Hypothesis]]]:
            # Prompts with as many frames are as long, so a batch needs no padding.
            alike: dict[int, dict[str, np.ndarray]] = {}
            for clip_id, (frames,) in clips.items():
                assert frames is not None
                alike.setdefault(len(frames), {})[clip_id] = frames
            for batch in alike.values():
                for clip_id, text in zip(batch, chain(*halving.map(answer, list(batch.values()))), strict=True):
                    yield clip_id, [Hypothesis(_whole_sentences(text), 0.0)]

        return describe


def _whole_sentences(answer: str) -> str:
    """Without the start of a further sentence that ran into the limit."""
    finished, stop, _ = answer.rpartition(". ")
    return f"{finished}." if stop and not answer.endswith((".", "!", "?", '"')) else answer
