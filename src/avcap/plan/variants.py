"""Seeds and sweeps: a variant of each system for every combination of the settings that change it."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

from avcap.core.errors import UserError
from avcap.core.keys import digest
from avcap.core.settings import validated
from avcap.settings.experiment import ExperimentSettings
from avcap.settings.overrides import merged, undotted
from avcap.systems.base import System
from avcap.systems.catalog import plan_systems

SEED = "training.seed"
MAX_COMBINATIONS = 1000
Combination = tuple[int, ...]  # for each varied setting, the index of its value


class Variant(NamedTuple):
    system: System  # under its full name, such as vgg16.cells-256.seed-1
    entry: System  # under the name that it has in `systems`
    point: dict[str, str]  # the swept settings that change it
    seed: int | None  # None if `seeds` does not change it
    row: str  # the name that all its seeds share, such as vgg16.cells-256


def plan_variants(config: Mapping[str, Any], settings: ExperimentSettings) -> dict[str, Variant]:
    """By full name. A system is not repeated for a setting that it does not depend on, as a memory for the seed."""
    axes: dict[str, Sequence[Any]] = {**settings.sweep, **({SEED: settings.seeds} if settings.seeds else {})}
    if not axes:
        return {name: Variant(system, system, {}, None, name) for name, system in plan_systems(settings).items()}
    if (count := prod(map(len, axes.values()))) > MAX_COMBINATIONS:
        raise UserError(f"`sweep` and `seeds` make {count:,} combinations; the limit is {MAX_COMBINATIONS:,}.")

    def values(combination: Combination) -> dict[str, Any]:
        return {key: axes[key][index] for key, index in zip(axes, combination, strict=True)}

    combinations = product(*(range(len(own)) for own in axes.values()))
    grid = {own: plan_systems(_with_values(config, settings, values(own))) for own in combinations}
    changed_by = {name: _settings_that_matter(name, grid, list(axes)) for name in next(iter(grid.values()))}
    for key, own in settings.sweep.items():
        if len(own) > 1 and not any(key in keys for keys in changed_by.values()):
            raise UserError(f"Sweeping {key} changes none of the `systems`. Does each have a value of its own for it?")

    variants: dict[str, Variant] = {}
    for name, (combination, systems) in product(changed_by, grid.items()):

        def full_name(name: str, combination: Combination = combination, but: str = "") -> str:
            own = (key for key in changed_by[name] if key != but)
            return ".".join([name, *(f"{short_key(key, axes)}-{_slug(values(combination)[key])}" for key in own)])

        point = {key: _text(x) for key, x in values(combination).items() if key in changed_by[name]}
        seed, system = point.pop(SEED, None), _renamed(systems[name], full_name)
        variant = Variant(system, systems[name], point, None if seed is None else int(seed), full_name(name, but=SEED))
        if variants.setdefault(system.name, variant).entry.name != name:
            raise UserError(f"A variant of {name} and another system are both called {system.name}. Rename one.")
    return variants


def short_key(key: str, keys: Mapping[str, Any]) -> str:
    """The last part of a dotted key, unless another of `keys` ends the same way."""
    last = key.rpartition(".")[2]
    return last if sum(other.rpartition(".")[2] == last for other in keys) == 1 else key


def _with_values(config: Mapping[str, Any], settings: ExperimentSettings, values: dict[str, Any]) -> ExperimentSettings:
    entries = list(settings.systems)
    for key in [key for key in values if key.startswith("systems.")]:
        named = (
            k for k, x in enumerate(entries) if isinstance(x, Mapping) and key.startswith(f"systems.{x.get('name')}.")
        )
        if (k := next(named, None)) is None:
            raise UserError(f"sweep: write {key} as systems.NAME.SETTING, for an entry of `systems` with that `name`.")
        entries[k] = merged(entries[k], undotted({key.removeprefix(f"systems.{entries[k]['name']}."): values.pop(key)}))
    return validated(ExperimentSettings, merged(config, undotted(values) | {"systems": entries}), "sweep")


def _settings_that_matter(name: str, grid: Mapping[Combination, Mapping[str, System]], keys: list[str]) -> list[str]:
    if any(name not in systems for systems in grid.values()):
        raise UserError(f"The sweep changes the name of the system {name}. Give it a fixed `name`.")
    recipes = {combination: _recipe(systems[name]) for combination, systems in grid.items()}
    return [
        key
        for k, key in enumerate(keys)
        if any(recipe != recipes[*own[:k], 0, *own[k + 1 :]] for own, recipe in recipes.items())
    ]


def _recipe(system: System) -> str:
    earlier = [_recipe(other) for other in (*system.members, system.pretraining) if other]
    return digest([system.key(), system.generation_key(), earlier])


def _renamed(system: System, full_name: Callable[[str], str]) -> System:
    """Its members are those of the same combination, so a late system fuses models of one seed."""
    members = tuple(_renamed(member, full_name) for member in system.members)
    pretraining = system.pretraining and _renamed(system.pretraining, full_name)
    return system.model_copy(update={"name": full_name(system.name), "members": members, "pretraining": pretraining})


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False).replace('"', "")


def _slug(value: Any) -> str:
    """A value as part of a file name. A digest keeps apart those that lose characters, or differ only in case."""
    text = _text(value)
    slug = re.sub(r"[^a-z0-9._+-]+", "_", text.lower())[-24:].strip("_")
    return slug if slug == text else f"{slug}_{digest(text, 4)}"
