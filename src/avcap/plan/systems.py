"""The systems of an experiment, with their names, encoders and settings worked out.

A kind of system is an entry in the settings, a class and a line of `KINDS` here, and a rule. If its class is
`Generating`, then features, weights, late integration, scores and the report follow from its fields.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

from avcap.core.errors import UserError, did_you_mean
from avcap.core.settings import Settings, validated
from avcap.encoders.base import AudioEncoder, VisualEncoder
from avcap.encoders.catalog import make_encoder
from avcap.pretrained.smolvlm_frames import DEFAULT_WEIGHTS, SmolVlmFrames
from avcap.retrieval.dual_encoders import Aligned, aligned, is_aligned
from avcap.settings.captioner import ModelSettings, SearchSettings, TrainingSettings
from avcap.settings.experiment import (
    CAPTIONERS,
    ExperimentSettings,
    LateEntry,
    MemoryEntry,
    OutsideEntry,
    TrainedEntry,
    ZeroShotEntry,
)

S = TypeVar("S", bound=Settings)
AnyEncoder = VisualEncoder | AudioEncoder
Group = Literal["unimodal", "early", "retrieval", "zero-shot", "outside", "late", "early+late"]  # in the table's order


@dataclass(frozen=True, kw_only=True)
class PlannedSystem:
    name: str
    group: Group
    encoders: Mapping[str, AnyEncoder] = field(default_factory=dict)  # whose stored features it reads
    networks: Sequence[AnyEncoder] = ()  # that it runs itself, so that only their weights are needed
    towers: Mapping[str, Aligned] = field(default_factory=dict)  # those of `encoders` through which it reads the texts
    note: str = ""  # for the table


@dataclass(frozen=True, kw_only=True)
class Generating(PlannedSystem):
    """One whose own rule writes n-best lists, and their best captions under the name of `decoding`."""

    decoding: str


@dataclass(frozen=True, kw_only=True)
class Trained(Generating):
    model: ModelSettings
    training: TrainingSettings
    search: SearchSettings
    pretrain: str | None
    on_texts: TrainingSettings | None  # of its pre-training on the texts

    @property
    def learns_first_from(self) -> str | None:
        return "texts" if self.on_texts else self.pretrain


@dataclass(frozen=True, kw_only=True)
class Recalling(Generating):
    """A memory."""


@dataclass(frozen=True, kw_only=True)
class ZeroShot(Generating):
    """A pretrained captioner, used as it is. It is its one network."""


@dataclass(frozen=True, kw_only=True)
class Outside(PlannedSystem):
    files: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Late(PlannedSystem):
    members: tuple[PlannedSystem, ...]
    weights: tuple[float, ...]
    screen: float


@dataclass(frozen=True)
class Context:
    """What an entry may refer to."""

    settings: ExperimentSettings
    declared: Mapping[str, AnyEncoder]
    systems: dict[str, PlannedSystem]  # so far

    def encoders(self, names: Sequence[str], where: str) -> dict[str, AnyEncoder]:
        if len(set(names)) < len(names):
            raise UserError(f"{where} names an encoder twice.")
        for name in set(names).intersection([*CAPTIONERS, "memory"]).difference(self.declared):
            raise UserError(f"{where}: {name} is a whole system, not an encoder. Merge it with others by `late`.")
        return {name: self.declared.get(name) or make_encoder(name, {}) for name in names}


def plan_systems(settings: ExperimentSettings) -> dict[str, PlannedSystem]:
    entries = {f"systems.{at}": _in_full(raw, settings, f"systems.{at}") for at, raw in enumerate(settings.systems)}
    declared = {name: make_encoder(name, own, f"encoders.{name}") for name, own in settings.encoders.items()}
    context = Context(settings, declared, {})
    for where, raw in sorted(entries.items(), key=lambda pair: "late" in pair[1]):
        kind, plan = KINDS[next((key for key in KINDS if key in raw), "encoders")]
        system = plan(validated(kind, raw, where), context, where)
        if system.name.casefold() in map(str.casefold, context.systems):  # some file systems ignore case
            raise UserError(f"Two systems are called {system.name!r}. Give one of them a `name`.")
        context.systems[system.name] = system
    return context.systems


def _in_full(raw: Any, settings: ExperimentSettings, where: str) -> Mapping[str, Any]:
    if isinstance(raw, str):
        if raw == "memory" and raw not in settings.encoders:
            return {"memory": "siglip2"}
        is_captioner = raw in CAPTIONERS and raw not in settings.encoders
        return {"captioner": raw} if is_captioner else {"encoders": [name.strip() for name in raw.split("+")]}
    if not isinstance(raw, Mapping):
        raise UserError(f"{where} cannot be {raw!r}. Write a system as vgg16+mfcc, or as {{late: [vgg16, mfcc]}}.")
    return raw


def _trained(entry: TrainedEntry, context: Context, where: str) -> Trained:
    def amended(shared: S, section: str) -> S:
        return validated(type(shared), shared.model_dump() | getattr(entry, section), f"{where}.{section}")

    settings = context.settings
    if entry.pretrain is not None and entry.pretrain not in settings.pretraining:
        hint = did_you_mean(entry.pretrain, settings.pretraining)
        raise UserError(f"{where}: there is no data set {entry.pretrain!r} under `pretraining`.{hint}")
    encoders, training = context.encoders(entry.encoders, where), amended(settings.training, "training")
    towers, on_texts = {}, None
    if entry.pretrain_on_texts is not None:
        towers = {name: encoder for name, encoder in encoders.items() if is_aligned(encoder)}
        if entry.pretrain or not towers:
            raise UserError(f"{where}: pretrain_on_texts needs siglip2 or xclip among the encoders, and no `pretrain`.")
        on_texts = amended(training, "pretrain_on_texts")
    return Trained(
        name=entry.name or "+".join(entry.encoders) + ("-pretrained" if entry.pretrain else ""),
        group="unimodal" if len(entry.encoders) == 1 else "early",
        encoders=encoders,
        towers=towers if settings.texts.captions else {},
        decoding="beam",
        model=amended(settings.model, "model"),
        training=training,
        search=amended(settings.search, "search"),
        pretrain=entry.pretrain,
        on_texts=on_texts if settings.texts.captions else None,
    )


def _recalling(entry: MemoryEntry, context: Context, where: str) -> Recalling:
    towers = {name: aligned(encoder) for name, encoder in context.encoders(entry.memory, where).items()}
    return Recalling(name=entry.name, group="retrieval", encoders=towers, towers=towers, decoding="recall")


def _zero_shot(entry: ZeroShotEntry, context: Context, where: str) -> ZeroShot:
    name, weights = entry.name or entry.captioner, entry.weights or DEFAULT_WEIGHTS
    return ZeroShot(
        name=name,
        group="zero-shot",
        networks=[SmolVlmFrames(model=f"{SmolVlmFrames.__module__}:{SmolVlmFrames.__name__}", weights=weights)],
        note=f"`{name}` is `{weights}`, with no training here. It sees four frames and hears nothing.",
        decoding="greedy",
    )


def _outside(entry: OutsideEntry, context: Context, where: str) -> Outside:
    files = (entry.nbest,) if isinstance(entry.nbest, str) else entry.nbest
    for file in files:
        if not Path(file).is_file():
            raise UserError(f"{where}: there is no file {file}.")
    return Outside(name=entry.name, group="outside", files=files)


def _late(entry: LateEntry, context: Context, where: str) -> Late:
    choices = {name: system for name, system in context.systems.items() if not isinstance(system, Late)}
    for name in entry.late:
        if name not in choices:
            raise UserError(f"{where} merges {name!r}, which is not one of the `systems`.{did_you_mean(name, choices)}")
    weights = entry.weights or (1.0,) * len(entry.late)
    if len(weights) != len(entry.late):
        raise UserError(f"{where} has {len(entry.late)} systems but {len(weights)} weights.")
    members = tuple(choices[name] for name in entry.late)
    group: Group = "early+late" if any(member.group == "early" for member in members) else "late"
    name = entry.name or late_name(entry.late)
    return Late(name=name, group=group, members=members, weights=weights, screen=entry.screen)


def late_name(members: Iterable[str]) -> str:
    return "-".join(["late", *members])


# By the key that marks an entry. The first that it has decides.
KINDS: dict[str, tuple[type[Settings], Callable[[Any, Context, str], PlannedSystem]]] = {
    "late": (LateEntry, _late),
    "nbest": (OutsideEntry, _outside),
    "memory": (MemoryEntry, _recalling),
    "captioner": (ZeroShotEntry, _zero_shot),
    "encoders": (TrainedEntry, _trained),
}
