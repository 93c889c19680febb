"""What the table and the page must know of an experiment, besides its scores."""

from collections.abc import Hashable, Iterator, Sequence
from typing import get_args

from avcap.core.settings import Settings
from avcap.plan.experiment import Plan
from avcap.plan.systems import Group, Late, PlannedSystem, Trained, late_name
from avcap.settings.experiment import Published


class Row(Settings):
    system: str
    group: str
    label: str
    encoders: dict[str, str]  # the model behind each name


class Outline(Settings):
    title: str
    is_demo: bool
    split: str
    rows: tuple[Row, ...]
    notes: tuple[str, ...]  # on single systems
    waiting: tuple[str, ...]  # systems whose pre-training data is not named
    published: Published | None
    modalities: dict[str, str]  # of each encoder name
    sound_pairs: tuple[tuple[str, str], ...]  # a system that hears, and one that only sees the same


def outline(plan: Plan) -> Outline:
    systems = sorted(plan.systems.values(), key=lambda system: get_args(Group).index(system.group))
    return Outline(
        title=f"{plan.data.name} / {plan.settings.experiment}",
        is_demo=plan.data.demo_folder is not None,
        split=plan.settings.report.shown,
        rows=tuple(Row(system=s.name, group=s.group, label=_label(s), encoders=_encoders(s)) for s in systems),
        notes=tuple(system.note for system in systems if system.note),
        waiting=tuple(plan.waiting),
        published=plan.settings.published,
        modalities={
            name: encoder.modality for system in plan.trained.values() for name, encoder in system.encoders.items()
        },
        sound_pairs=tuple(_sound_pairs(systems)),
    )


def _label(system: PlannedSystem) -> str:
    if isinstance(system, Late) and system.name == late_name(member.name for member in system.members):
        return ", ".join(member.name for member in system.members)
    return system.name


def _encoders(system: PlannedSystem) -> dict[str, str]:
    if isinstance(system, Late):
        return {name: model for member in system.members for name, model in _encoders(member).items()}
    return {name: encoder.model for name, encoder in system.encoders.items()}


def _sound_pairs(systems: Sequence[PlannedSystem]) -> Iterator[tuple[str, str]]:
    """The most telling first: trained systems before late ones, and then those with the most encoders."""
    for hearing in sorted(filter(_hears, systems), key=lambda s: (isinstance(s, Late), -len(_encoders(s)))):
        if deaf := [other for other in systems if not _hears(other) and _sight(other) == _sight(hearing)]:
            yield hearing.name, min(deaf, key=lambda other: _recipe(other) != _recipe(hearing)).name


def _hears(system: PlannedSystem) -> bool:
    if isinstance(system, Late):
        return any(map(_hears, system.members))
    return any(encoder.modality == "audio" for encoder in system.encoders.values())


def _sight(system: PlannedSystem) -> Hashable:
    """What is left of a system without its sound, or None if nothing is."""
    if isinstance(system, Late):
        members = frozenset(filter(None, map(_sight, system.members)))
        return members if len(members) > 1 else next(iter(members), None)
    if isinstance(system, Trained):
        seen = frozenset(name for name, encoder in system.encoders.items() if encoder.modality != "audio")
        return (seen, system.learns_first_from) if seen else None
    return system.name


def _recipe(system: PlannedSystem) -> object:
    return (system.model, system.training) if isinstance(system, Trained) else type(system)
