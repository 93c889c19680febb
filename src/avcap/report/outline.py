"""What the table and the page must know of an experiment, besides its scores."""

from collections.abc import Hashable, Iterator, Mapping, Sequence

from pydantic import Field

from avcap.core.settings import Settings
from avcap.plan.experiment import Plan
from avcap.plan.variants import Variant, short_key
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
    system: str  # its name in summary.csv
    group: str
    label: str
    encoders: dict[str, str] = Field(default_factory=dict)  # the model behind each name
    entry: str = ""  # its name under `systems`, which all the points of a sweep share
    point: dict[str, str] = Field(default_factory=dict)  # the swept settings that change it
    point_label: str = ""
    runs: dict[str, int | None] = Field(default_factory=dict)  # the seed of each of its systems in scores.csv


class Outline(Settings):
    title: str
    split: str
    rows: tuple[Row, ...]
    is_demo: bool = False
    best_by: str = "cider"  # the metric that picks a sweep's best point
    other_datasets: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # on single systems
    waiting: tuple[str, ...] = ()  # systems whose pre-training data is not named
    published: Published | None = None
    modalities: dict[str, str] = Field(default_factory=dict)  # of each encoder name
    sound_pairs: tuple[tuple[str, str], ...] = ()  # a system that uses sound, and its counterpart without


def outline(plan: Plan) -> Outline:
    rows = sorted(
        plan.rows().values(), key=lambda own: GROUPS.index(x if (x := own[0].entry.group) in GROUPS else "other")
    )
    systems = [first.entry.model_copy(update={"name": first.row}) for first, *_ in rows]
    attending = [system for system in systems if "attention" in system.writes]
    return Outline(
        title=f"{plan.data.name} / {plan.settings.experiment}",
        split=plan.settings.report.shown,
        rows=tuple(_row(variants, plan.settings.sweep) for variants in rows),
        is_demo=plan.data.demo_folder is not None,
        best_by=plan.settings.best_by,
        other_datasets=tuple(plan.other_datasets),
        notes=tuple(system.note for system in systems if system.note),
        waiting=tuple(plan.waiting),
        published=plan.settings.published,
        modalities={name: encoder.modality for system in attending for name, encoder in system.encoders.items()},
        sound_pairs=tuple(_sound_pairs(systems)),
    )


def _row(seeds: Sequence[Variant], sweep: Mapping[str, object]) -> Row:
    entry, point = seeds[0].entry, seeds[0].point
    point_label = ", ".join(f"{short_key(key, sweep)}={value}" for key, value in point.items())
    return Row(
        system=seeds[0].row,
        group=entry.group,
        label=f"{entry.label} ({point_label})" if point else entry.label,
        encoders=_encoders(entry),
        entry=entry.name,
        point=point,
        point_label=point_label,
        runs={variant.system.name: variant.seed for variant in seeds},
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
