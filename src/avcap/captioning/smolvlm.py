"""SmolVLM, a pretrained captioner from the hub."""

from collections.abc import Iterator, Mapping

import numpy as np
import torch

from avcap.captioning.model import Describe, Model
from avcap.captioning.smolvlm_frames import SmolVlmFrames
from avcap.formats.outputs import Hypothesis
from avcap.models.batch import ClipFeatures
from avcap.runtime import Runtime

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
        network = self._frames.network(runtime)

        def describe(clips: Mapping[str, ClipFeatures]) -> Iterator[tuple[str, list[Hypothesis]]]:
            # Prompts with as many frames are as long, so a batch needs no padding.
            alike: dict[int, dict[str, np.ndarray]] = {}
            for clip_id, (frames,) in clips.items():
                assert frames is not None
                alike.setdefault(len(frames), {})[clip_id] = frames
            for batch in alike.values():
                answers = network.answer(torch.from_numpy(np.stack(list(batch.values()))), REQUEST, MAX_TOKENS)
                for clip_id, answer in zip(batch, answers, strict=True):
                    yield clip_id, [Hypothesis(_whole_sentences(answer), 0.0)]

        return describe


def _whole_sentences(answer: str) -> str:
    """Without the start of a further sentence that ran into the limit."""
    finished, stop, _ = answer.rpartition(". ")
    return f"{finished}." if stop and not answer.endswith((".", "!", "?", '"')) else answer
