"""Late fusion of other systems. Its folder holds theirs and all that was tuned, so it works when copied alone."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, PositiveFloat

from avcap.core.atomic import write_text
from avcap.core.errors import UserError, did_you_mean
from avcap.core.fingerprints import file_digest
from avcap.core.settings import Name, Settings, validated
from avcap.formats.outputs import Hypothesis, write_captions
from avcap.metrics.base import Resources
from avcap.metrics.catalog import find_utility, metric_encoders
from avcap.settings.captioner import Rate
from avcap.settings.experiment import Listed
from avcap.settings.hardware import Hardware, Precision
from avcap.settings.scoring import MbrSettings
from avcap.systems.base import Describe, System, has_input
from avcap.systems.folders import FORMAT_VERSION, OpenOptions, read_description
from avcap.systems.planning import AnyEncoder, EntryContext

if TYPE_CHECKING:
    import numpy as np

    from avcap.kernels.runtime import Runtime
    from avcap.metrics.cider import Idf
    from avcap.models.batch import ClipFeatures
    from avcap.systems.jobs import Inputs, Outputs

DESCRIPTION, IDF, VALIDATION, MEMBERS = "late.json", "idf.safetensors", "validation.json", "members"


class LateEntry(Settings):
    late: Annotated[tuple[Name, ...], Listed] = Field(min_length=1)
    name: Name | None = None
    weights: tuple[PositiveFloat, ...] | None = None
    screen: Rate = 0  # a member is left out if its validation score is below this share of the best one's


class LateSystem(System):
    weights: tuple[float, ...]
    screen: float = 0
    mbr: MbrSettings
    idf_captions: Path | None = None  # to use instead of the folder's IDF
    # In the workflow, a member with nothing to read, such as an audio model on a silent clip, still gives its prior.
    # A tuned system must do the same. Models that are fused on the command line abstain.
    is_tuned: bool = True

    files, subfolders, description = (IDF, VALIDATION), (MEMBERS,), DESCRIPTION
    reads, writes = "lists", ("choices",)
    rules = "tune_late", "mbr_system"

    @classmethod
    def of(cls, members: Sequence[System], weights: Sequence[float], name: str = "late", **settings: Any) -> Self:
        if weights and len(weights) != len(members):
            raise UserError(f"There are {len(weights)} weights for {len(members)} models. Give one for each.")
        encoders = {f"{k}/{key}": x for k, member in enumerate(members) for key, x in member.encoders.items()}
        return cls(
            name=name,
            members=tuple(members),
            weights=tuple(weights) or (1.0,) * len(members),
            encoders=encoders | metric_encoders(settings["mbr"].utilities),
            precision="float32" if all(member.precision == "float32" for member in members) else "auto",
            **settings,
        )

    @classmethod
    def plan(cls, entry: Mapping[str, Any], context: EntryContext) -> Self:
        own, where = validated(LateEntry, entry, context.where), context.where
        known = {name: system for name, system in context.systems.items() if "nbest" in system.writes}
        for name in own.late:
            if name not in known:
                raise UserError(
                    f"{where} merges {name!r}, which is not one of the `systems`.{did_you_mean(name, known)}"
                )
        if own.weights and len(own.weights) != len(own.late):
            raise UserError(f"{where} has {len(own.late)} systems but {len(own.weights)} weights.")
        members, name = [known[name] for name in own.late], own.name or "-".join(["late", *own.late])
        return cls.of(members, own.weights or (), name, screen=own.screen, mbr=context.settings.mbr)

    @classmethod
    def open(cls, folder: Path, options: OpenOptions) -> Self:
        """With one of its decodings: that of `options.utility`, or else the first."""
        from avcap.systems.catalog import open_folder  # which lists this class

        stored = read_description(folder, DESCRIPTION)
        wanted = find_utility(options.utility).utility_name if options.utility else next(iter(stored["decodings"]))
        if wanted not in stored["decodings"]:
            raise UserError(f"{folder} was tuned for {', '.join(stored['decodings'])}, and not for {wanted}.")
        tuned = stored["decodings"][wanted]
        options.check_trust(folder, "utility", utility := str(tuned["utility"]))
        kept = validated(LateEntry, {"late": tuned["members"], "weights": tuned["weights"]})
        for name in set(kept.late).intersection(stored["outside"]):
            raise UserError(f"{folder} needs the lists of {name}, which were made elsewhere and only for its clips.")
        members = [open_folder(folder / MEMBERS / name, options.for_members()) for name in kept.late]
        scale = tuned["scale"] if options.scale is None else options.scale
        mbr = validated(MbrSettings, stored["mbr"] | {"utilities": [utility], "scale": scale})
        return cls.of(members, options.weights or kept.weights or (), mbr=mbr, idf_captions=options.idf, folder=folder)

    @classmethod
    def untuned(cls, members: Sequence[System], options: OpenOptions) -> Self:
        """Of models that the user names one by one."""
        if (str(options.utility).lower() == "cider") != (options.idf is not None):
            raise UserError(
                "--utility cider and --idf go together. --idf names captions, such as the training captions."
            )
        scale = 1.0 if options.scale is None else options.scale
        mbr = validated(MbrSettings, {"utilities": [options.utility or "bleu"], "scale": scale})
        return cls.of(members, options.weights, mbr=mbr, idf_captions=options.idf, is_tuned=False)

    def key(self) -> dict[str, Any]:
        precision = {"precision"} if self.workload == "inference" else set()
        return self.model_dump(include={"weights", "screen", "mbr", *precision}) | {
            "version": 1,
            "members": [(member.name, member.generation_key()) for member in self.members],
            "code": [metric.identity for metric in self.mbr.named_utilities.values()],
        }

    def fingerprint(self) -> list[Any]:
        own = [self.mbr, *(file_digest(self.folder / name) for name in (DESCRIPTION, IDF))] if self.is_tuned else []
        code = [metric.identity for metric in self.mbr.named_utilities.values() if metric.identity]
        return [*own, *code, *(part for member in self.members for part in member.fingerprint())]

    def at_precision(self, precision: Precision) -> Self:
        members = tuple(member.at_precision(precision) for member in self.members)
        return self.model_copy(update={"precision": precision, "members": members})

    @property
    def workload(self) -> str:  # type: ignore[override]
        return "inference" if any(metric.has_network for metric in self.mbr.named_utilities.values()) else "light"

    @property
    def stored_encoders(self) -> dict[str, AnyEncoder]:
        """Those of the utilities that look at the clip. In `encoders` they follow the members'."""
        return {name: encoder for name, encoder in self.encoders.items() if "/" not in name}

    @property
    def decodings(self) -> list[str]:
        return [f"mbr-{utility}" for utility in self.mbr.named_utilities]

    @property
    def group(self) -> str:
        return "early+late" if any(member.group == "early" for member in self.members) else "late"

    @property
    def label(self) -> str:
        names = [member.name for member in self.members]
        return ", ".join(names) if self.name == "-".join(["late", *names]) else self.name

    def build(self, inputs: Inputs, folder: Path, hardware: Hardware) -> None:
        """For each utility, screen the members and pick the scale, on the validation clips."""
        from safetensors.numpy import save

        from avcap.decoding.late_fusion import LateFusion, MemberLists
        from avcap.decoding.mbr import idf_of
        from avcap.metrics.cider import Idf

        lists, validation = MemberLists(inputs.member_lists, hardware.threads), inputs.captions["val"]
        training_idf = cache(lambda: idf_of(inputs.captions["train"].values()))
        resources = self._resources(inputs.features(validation), hardware.start)
        decodings: dict[str, dict[str, Any]] = {}
        captions = {}
        for utility, metric in self.mbr.named_utilities.items():
            are_kept = lists.screen(self.screen, metric.spec, validation, resources)
            weights = [weight * is_kept for weight, is_kept in zip(self.weights, are_kept, strict=True)]
            fusion = LateFusion(metric.spec, weights, self.mbr, training_idf, resources)
            tuning = fusion.tune(lists, metric.spec, validation)
            captions[utility] = tuning.captions
            decodings[utility] = {
                "utility": metric.spec,
                "members": [member.name for member, weight in zip(self.members, weights, strict=True) if weight],
                "weights": [weight for weight in weights if weight],
                "scale": tuning.scale,
                "tried": [{"scale": scale, "score": score} for scale, score in tuning.scores.items()],
            }

        idf = training_idf() if training_idf.cache_info().currsize else Idf.of_clips([])
        recurring = idf.frequencies > 1  # an n-gram that is not listed counts as seen once
        (folder / IDF).write_bytes(save({"keys": idf.keys[recurring], "frequencies": idf.frequencies[recurring]}))
        write_text(folder / VALIDATION, json.dumps(captions))
        (folder / MEMBERS).mkdir()
        outside = [member.name for member in self.members if not member.description]
        for name in {name for tuned in decodings.values() for name in tuned["members"]}.difference(outside):
            unwanted = shutil.ignore_patterns(".*", "before-divergence")
            shutil.copytree(self.folder.with_name(name), folder / MEMBERS / name, ignore=unwanted)
        mbr = self.mbr.model_dump(include={"length_normalisation", "bleu_smoothing"})
        description = {"decodings": decodings, "mbr": mbr, "idf_clips": idf.clips, "outside": outside}
        write_text(folder / DESCRIPTION, json.dumps({"format_version": FORMAT_VERSION, **description}, indent=1) + "\n")

    def generate(self, inputs: Inputs, outputs: Outputs, hardware: Hardware) -> None:
        """From the members' stored lists. The validation clips were decoded when it was tuned."""
        from avcap.decoding.late_fusion import LateFusion, MemberLists

        lists, clips = MemberLists(inputs.member_lists, hardware.threads), inputs.captions["test"]
        lists.require(clips)
        resources = self._resources(inputs.features(clips), hardware.start)
        decodings = read_description(self.folder, DESCRIPTION)["decodings"]
        validation, fusions = json.loads((self.folder / VALIDATION).read_bytes()), []
        for k, (utility, metric) in enumerate(self.mbr.named_utilities.items()):
            tuned = decodings[utility]
            kept = dict(zip(tuned["members"], tuned["weights"], strict=True))
            weights = [weight * (x.name in kept) for x, weight in zip(self.members, self.weights, strict=True)]
            fusions.append((LateFusion(metric.spec, weights, self.mbr, self._idf, resources), tuned["scale"]))
            choices = {
                "version": 1,
                "utility": utility,
                "metric": metric.name,
                "scale": tuned["scale"],
                "left_out": [own.name for own, weight in zip(lists.outputs, weights, strict=True) if not weight],
                "validation_clips": len(validation[utility]),
                "tried": tuned["tried"],
            }
            write_text(outputs.choices[k], json.dumps(choices, indent=2) + "\n")
            # Another data set, under `evaluate_on`, has no validation clips.
            write_captions(outputs.captions["val"][k], validation[utility].items() if inputs.captions["val"] else ())
        by_clip = lists.map(lambda clip, own: [fusion.choose(clip, own, scale) for fusion, scale in fusions], clips)
        for path, captions in zip(outputs.captions["test"], zip(*by_clip, strict=True), strict=True):
            write_captions(path, zip(clips, captions, strict=True))

    def load(self, runtime: Runtime) -> Describe:
        from avcap.decoding.late_fusion import LateFusion

        seen: dict[str, np.ndarray | None] = {}  # the utility's features of the clips under way
        resources = Resources(lambda: runtime, dict.fromkeys(self.stored_encoders, seen))
        fusion = LateFusion(self.mbr.utilities[0], self.weights, self.mbr, self._idf, resources)
        members = [member.load(runtime) for member in self.members]
        bounds = list(pairwise(accumulate((len(member.encoders) for member in self.members), initial=0)))

        def describe(clips: Mapping[str, ClipFeatures]) -> Iterator[tuple[str, list[Hypothesis]]]:
            seen.clear()
            seen.update((clip_id, features[-1]) for clip_id, features in clips.items() if self.stored_encoders)
            lists = []
            for member, (start, end) in zip(members, bounds, strict=True):
                own = {clip_id: features[start:end] for clip_id, features in clips.items()}
                own = {i: features for i, features in own.items() if self.is_tuned or has_input(features)}
                lists.append(dict(member(own)) if own else {})
            for clip_id in clips:
                if any(hypotheses := [found.get(clip_id, []) for found in lists]):
                    yield clip_id, [Hypothesis(fusion.choose(clip_id, hypotheses, float(self.mbr.scale)), 0.0)]

        return describe

    def _resources(self, clips: Mapping[str, ClipFeatures], start: Callable[[], Runtime]) -> Resources:
        by_metric = {name: {i: own[k] for i, own in clips.items()} for k, name in enumerate(self.stored_encoders)}
        return Resources(start, by_metric)

    def _idf(self) -> Idf:
        from safetensors.numpy import load_file

        from avcap.decoding.mbr import idf_of
        from avcap.formats.captions import read_captions
        from avcap.formats.model_folder import reading
        from avcap.metrics.cider import Idf

        if self.idf_captions:
            return idf_of(read_captions(self.idf_captions).values())
        with reading(self.folder, IDF):
            table = load_file(self.folder / IDF)
            return Idf(table["keys"], table["frequencies"], read_description(self.folder, DESCRIPTION)["idf_clips"])
