"""A pretrained captioner from the hub or from a folder, used as it is."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from avcap.core.clips import Unavailable
from avcap.core.errors import UserError
from avcap.core.keys import digest
from avcap.core.progress import track
from avcap.core.settings import Name, validated
from avcap.formats.journal import Journal
from avcap.formats.outputs import Hypothesis
from avcap.pretrained.answers import Answer, Refused, Unanswered, caption_of
from avcap.pretrained.frames import Frames, RerankedFrames, unpack
from avcap.pretrained.prompts import SHORT_CAPTION, Prompting
from avcap.pretrained.weights import DEFAULT_WEIGHTS, captioner_folder, is_smolvlm
from avcap.settings.dataset import Location
from avcap.settings.hardware import Hardware
from avcap.systems.base import Describe, System
from avcap.systems.folders import DESCRIPTION, OpenOptions, read_description
from avcap.systems.planning import EntryContext

if TYPE_CHECKING:
    from PIL import Image

    from avcap.kernels.runtime import Runtime
    from avcap.models.batch import ClipFeatures
    from avcap.systems.jobs import Inputs, Outputs

# From each clip's frames to the model's answer, or the reason why there is none.
Ask = Callable[["Sequence[Sequence[Image.Image]]", Prompting], Sequence[Answer | Unavailable]]

log = logging.getLogger(__name__)


class CaptionerEntry(Prompting):
    captioner: Location
    name: Name | None = None

    @property
    def system_name(self) -> str:
        return self.name or re.sub(r"[^\w.+-]+", "-", Path(self.captioner).name).strip(".+-") or "captioner"

    @property
    def prompting(self) -> Prompting:
        return Prompting(**self.model_dump(include=set(Prompting.model_fields)))


class PretrainedEntry(CaptionerEntry):
    weights: Location | None = None  # only for `captioner: smolvlm2`; any other `captioner` is the weights' name


class PretrainedSystem(System):
    weights: str
    prompting: Prompting

    reads, decoding, clips_at_once = "clips", "greedy", 8
    rules = "build_pretrained", "zero_shot_system"

    @classmethod
    def of(cls, weights: str, prompting: Prompting, encoder: str = "frames", **settings: Any) -> Self:
        """`encoder` is part of the key of finished captions, where SmolVLM2's has always been "smolvlm"."""
        is_reranked = weights.partition("@")[0] == DEFAULT_WEIGHTS and prompting.is_default_request
        frames = (RerankedFrames if is_reranked else Frames)(
            model=encoder, weights=weights, max_vectors=prompting.frames
        )
        own = {"name": "pretrained", "weights": weights, "prompting": prompting, "encoders": {"frames": frames}}
        return validated(cls, own | settings)

    @classmethod
    def plan(cls, entry: Mapping[str, Any], context: EntryContext) -> Self:
        own = validated(PretrainedEntry, {key: x for key, x in entry.items() if x is not None}, context.where)
        settings = {"name": own.system_name, "precision": context.settings.precision}
        if own.captioner == "smolvlm2":
            return cls.of(own.weights or DEFAULT_WEIGHTS, own.prompting, "smolvlm", **settings)
        if own.weights:
            raise UserError(f"{context.where}: `captioner` already names the model, so leave out `weights`.")
        if "/" not in own.captioner and not Path(own.captioner).is_dir():
            raise UserError(
                f"{context.where}.captioner cannot be {own.captioner!r}. "
                "Write smolvlm2, a folder, or a hub name as ORG/NAME. A served model also needs `server`."
            )
        return cls.of(own.captioner, own.prompting, **settings)

    @classmethod
    def open(cls, folder: Path, options: OpenOptions) -> Self:
        stored = read_description(folder, DESCRIPTION)["settings"]
        return cls.named(stored["weights"], options.prompting(stored["prompting"]), precision=stored["precision"])

    @classmethod
    def named(cls, weights: str, prompting: Prompting, **settings: Any) -> Self:
        """For use at once: its files are downloaded and checked."""
        captioner_folder(weights)
        return cls.of(weights, prompting, "smolvlm" if is_smolvlm(weights) else "frames", **settings)

    def key(self) -> dict[str, Any]:
        return super().key() | {"request": self.identity()}

    def identity(self) -> Any:
        """The number of frames is in the encoder's key."""
        tuned = SHORT_CAPTION if self.prompting.is_default_request else ()
        return [self.prompting.text, self.prompting.max_tokens, *tuned]

    @property
    def group(self) -> str:
        return "zero-shot"

    @property
    def note(self) -> str:
        frames = f"{self.prompting.frames} frames" if self.prompting.frames > 1 else "one frame"
        return f"`{self.name}` is `{self.weights}`, with no training here. It sees {frames} and hears nothing."

    def load(self, runtime: Runtime) -> Describe:
        from avcap.pretrained.blank import blank_caption, is_blank

        ask = self.load_model(runtime)

        def describe(clips: Mapping[str, ClipFeatures]) -> Iterator[tuple[str, list[Hypothesis]]]:
            shown = {}
            for clip_id, (vectors,) in clips.items():
                frames = [] if vectors is None else [*map(unpack, vectors)]
                if with_content := [frame for frame in frames if not is_blank(frame)]:
                    shown[clip_id] = with_content
                elif frames:
                    yield clip_id, [Hypothesis(blank_caption(frames), 0.0)]
            causes: dict[str, Unavailable] = {}
            for clip_id, answer in zip(shown, ask([*shown.values()], self.prompting) if shown else [], strict=True):
                if isinstance(answer, Unavailable):
                    causes[clip_id] = answer
                elif caption := caption_of(answer):
                    yield clip_id, [Hypothesis(caption, 0.0)]
                else:
                    causes[clip_id] = Refused("the model's answer is empty")
            if causes:
                raise Unanswered(causes)

        return describe

    def load_model(self, runtime: Runtime) -> Ask:
        frames = self.encoders["frames"]
        reranker = frames.reranker if isinstance(frames, RerankedFrames) else None
        return _local_model(self.weights, frames.weights_identity(), reranker, runtime)

    def generate(self, inputs: Inputs, outputs: Outputs, hardware: Hardware) -> None:
        """Reads the clips as `avcap caption` does. One that is refused or has no pictures gets an empty list."""
        captions = _caption_clips(
            self, inputs, [i for split in outputs.splits for i in inputs.captions[split]], hardware
        )
        for split in outputs.splits:
            lists = [(i, [Hypothesis(captions[i], 0.0)] if i in captions else []) for i in inputs.captions[split]]
            outputs.write(split, lists, len(lists))


@lru_cache(maxsize=1)
def _local_model(weights: str, weights_identity: str, reranker: str | None, runtime: Runtime) -> Ask:
    """The last one is kept, for a program that calls `avcap.caption` on one file after another."""
    from avcap.pretrained.smolvlm import SmolVlm
    from avcap.pretrained.transformers_model import TransformersModel

    folder = captioner_folder(weights)
    return (SmolVlm(folder, runtime, reranker) if is_smolvlm(weights) else TransformersModel(folder, runtime)).answer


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
    failures = []
    starts = range(0, len(missing), predictor.clips_at_once)
    for start in track(starts, len(starts), "captioning batches"):
        batch = missing[start : start + starts.step]
        for clip_id, (caption, cause) in predictor.caption({i: inputs.locate(i) for i in batch}, frames).items():
            if caption is not None:
                captions[clip_id] = caption
            elif isinstance(cause, Refused):
                log.warning("Clip %r is scored with an empty caption: %s", clip_id, cause.reason)
            else:
                failures.append(f"{clip_id!r}: {cause and cause.reason}")
        journal.update({keys[clip_id]: captions[clip_id] for clip_id in batch if clip_id in captions})
    if failures:
        raise UserError(
            f"{len(failures)} clip(s) got no caption, such as {failures[0]}. Run again to retry only those."
        )
    log.info("Computed %d clips and reused %d", len(missing), len(frames) - len(missing))
    return captions
