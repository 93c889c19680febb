"""What the table and the page must know of an experiment, besides its scores."""

from collections.abc import Hashable, Iterator, Sequence

from avcap.core.settings import Settings
from avcap.plan.experiment import Plan
from avcap.settings.experiment import Published
from avcap.systems.base import System

GROUPS = (
    "unimodal",
    "early",
    "retrieval",
    "zero-shot",
    "outside",
    "other",
    "late",
    "early+late",
)  # in the table's order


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
    sound_pairs: tuple[tuple[str, str], ...]  # a system that uses sound, and its counterpart without


def outline(plan: Plan) -> Outline:
    systems = sorted(plan.systems.values(), key=lambda s: GROUPS.index(s.group if s.group in GROUPS else "other"))
    attending = [system for system in systems if "attention" in system.writes]
    return Outline(
        title=f"{plan.data.name} / {plan.settings.experiment}",
        is_demo=plan.data.demo_folder is not None,
        split=plan.settings.report.shown,
        rows=tuple(Row(system=s.name, group=s.group, label=s.label, encoders=_encoders(s)) for s in systems),
        notes=tuple(system.note for system in systems if system.note),
        waiting=tuple(plan.waiting),
        published=plan.settings.published,
        modalities={name: encoder.modality for system in attending for name, encoder in system.encoders.items()},
        sound_pairs=tuple(_sound_pairs(systems)),
    )


def _encoders(system: System) -> dict[str, str]:
    if system.members:
        return {name: model for member in system.members for name, model in _encoders(member).items()}
    return {name: encoder.model for name, encoder in system.encoders.items() if system.reads == "features"}


def _sound_pairs(systems: Sequence[System]) -> Iterator[tuple[str, str]]:
    """The most informative first: single systems before late ones, and then those with the most encoders."""
    for system in sorted(filter(_uses_sound, systems), key=lambda s: (bool(s.members), -len(_encoders(s)))):
        visual = [s for s in systems if not _uses_sound(s) and _visual_part(s) == _visual_part(system)]
        if visual:
            yield system.name, min(visual, key=lambda other: _recipe(other) != _recipe(system)).name


def _uses_sound(system: System) -> bool:
    return any(encoder.modality == "audio" for encoder in system.encoders.values())


def _visual_part(system: System) -> Hashable:
    """What is left of a system without its sound, or None if nothing is."""
    if system.members:
        members = frozenset(filter(None, map(_visual_part, system.members)))
        return members if len(members) > 1 else next(iter(members), None)
    if system.reads != "features":
        return system.name
    visual = frozenset(name for name, encoder in system.encoders.items() if encoder.modality != "audio")
    return (type(system), visual, system.pretraining and (system.pretraining.dataset or "texts")) if visual else None


def _recipe(system: System) -> object:
    return type(system) if system.members else system.model_dump(exclude={"name"})
