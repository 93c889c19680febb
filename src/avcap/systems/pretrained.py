"""A pretrained captioner from the hub, used as it is."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from avcap.core.errors import UserError
from avcap.core.keys import digest
from avcap.core.progress import track
from avcap.core.settings import Name, Settings, validated
from avcap.formats.journal import Journal
from avcap.formats.outputs import Hypothesis
from avcap.pretrained.smolvlm_frames import DEFAULT_WEIGHTS, SmolVlmFrames
from avcap.settings.dataset import Location
from avcap.settings.hardware import Hardware
from avcap.systems.base import Describe, System
from avcap.systems.folders import DESCRIPTION, OpenOptions, read_description
from avcap.systems.planning import EntryContext

if TYPE_CHECKING:
    from avcap.kernels.runtime import Runtime
    from avcap.models.batch import ClipFeatures
    from avcap.systems.jobs import Inputs, Outputs

REQUEST = "Describe this video in one short sentence."
MAX_TOKENS = 40

log = logging.getLogger(__name__)


class PretrainedEntry(Settings):
    captioner: Literal["smolvlm2"]
    name: Name | None = None
    weights: Location = DEFAULT_WEIGHTS  # a hub name or a folder


class PretrainedSystem(System):
    weights: str

    reads, decoding, clips_at_once = "clips", "greedy", 8
    rules = "build_pretrained", "zero_shot_system"

    @classmethod
    def of(cls, weights: str, name: str = "pretrained", **settings: Any) -> Self:
        frames = SmolVlmFrames(model="smolvlm", weights=weights)
        return cls(name=name, weights=weights, encoders={"frames": frames}, **settings)

    @classmethod
    def plan(cls, entry: Mapping[str, Any], context: EntryContext) -> Self:
        own = validated(PretrainedEntry, {key: x for key, x in entry.items() if x is not None}, context.where)
        return cls.of(own.weights, own.name or own.captioner, precision=context.settings.precision)

    @classmethod
    def open(cls, folder: Path, options: OpenOptions) -> Self:
        return cls.of(**read_description(folder, DESCRIPTION)["settings"])

    def key(self) -> dict[str, Any]:
        return super().key() | {"request": self.identity()}

    def identity(self) -> Any:
        return [REQUEST, MAX_TOKENS]

    @property
    def group(self) -> str:
        return "zero-shot"

    @property
    def note(self) -> str:
        return f"`{self.name}` is `{self.weights}`, with no training here. It sees four frames and hears nothing."

    def load(self, runtime: Runtime) -> Describe:
        import numpy as np
        import torch

        from avcap.kernels.memory import Halving

        [frames] = self.encoders.values()
        assert isinstance(frames, SmolVlmFrames)
        network, halving = frames.network(runtime), Halving()

        def answer(clips: Sequence[np.ndarray]) -> list[str]:
            return network.answer(torch.from_numpy(np.stack(clips)), REQUEST, MAX_TOKENS)

        def describe(clips: Mapping[str, ClipFeatures]) -> Iterator[tuple[str, list[Hypothesis]]]:
            # Clips with the same number of frames have prompts of the same length, so their batch needs no padding.
            batches: dict[int, dict[str, np.ndarray]] = {}
            for clip_id, (embedded,) in clips.items():
                if embedded is not None:
                    batches.setdefault(len(embedded), {})[clip_id] = embedded
            for batch in batches.values():
                for clip_id, text in zip(batch, chain(*halving.map(answer, list(batch.values()))), strict=True):
                    yield clip_id, [Hypothesis(_whole_sentences(text), 0.0)]

        return describe

    def generate(self, inputs: Inputs, outputs: Outputs, hardware: Hardware) -> None:
        """Reads the clips just as `avcap caption` does. One with no pictures gets an empty list."""
        captions = _caption_clips(
            self, inputs, [i for split in outputs.splits for i in inputs.captions[split]], hardware
        )
        for split in outputs.splits:
            lists = [(i, [Hypothesis(captions[i], 0.0)] if i in captions else []) for i in inputs.captions[split]]
            outputs.write(split, lists, len(lists))


def _caption_clips(system: System, inputs: Inputs, clip_ids: list[str], hardware: Hardware) -> dict[str, str]:
    """Each finished batch goes into this job's journal. What any experiment's journal holds is not captioned again."""
    from avcap.formats.store import Store
    from avcap.systems.predictor import Predictor

    assert inputs.journal and inputs.locate
    predictor, journal, fingerprint = Predictor(system, hardware), Journal(inputs.journal), system.fingerprint()
    with Store(*inputs.frames) as probed:
        frames = {i: count for i in clip_ids if (count := int(probed[i].attrs.get("frames", 0)))}
        keys = {i: digest([fingerprint, probed[i].attrs["source"]], length=24) for i in frames}
    earlier = [] if inputs.is_forced else inputs.journal.parent.rglob("*.journal")
    journals = map(Journal, sorted(earlier, key=lambda path: path.stat().st_mtime_ns))  # so that the newest wins
    captions = {i: text for own in journals for i, key in keys.items() if (text := own.get(key)) is not None}
    missing = [clip_id for clip_id in frames if clip_id not in captions]
    starts = range(0, len(missing), predictor.clips_at_once)
    for start in track(starts, len(starts), "captioning batches"):
        batch = missing[start : start + starts.step]
        for clip_id, (caption, cause) in predictor.caption({i: inputs.locate(i) for i in batch}, frames).items():
            if caption is None:
                raise UserError(f"Clip {clip_id!r} could be read earlier, but now {cause and cause.reason}.")
            captions[clip_id] = caption
        journal.update({keys[clip_id]: captions[clip_id] for clip_id in batch})
    log.info("Computed %d clips and reused %d", len(missing), len(frames) - len(missing))
    return captions


def _whole_sentences(answer: str) -> str:
    """Drops the start of a further sentence that ran into the token limit."""
    finished, stop, _ = answer.rpartition(". ")
    return f"{finished}." if stop and not answer.endswith((".", "!", "?", '"')) else answer
