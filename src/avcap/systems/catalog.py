"""Finding a system's kind, from an entry under `systems` or from what `--model` names."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from avcap.core.errors import UserError, some
from avcap.core.user_classes import import_class
from avcap.encoders.catalog import make_encoder
from avcap.pretrained.smolvlm_frames import DEFAULT_WEIGHTS
from avcap.settings.experiment import ExperimentSettings
from avcap.systems.base import System
from avcap.systems.folders import DESCRIPTION, OpenOptions, read_description
from avcap.systems.late import LateSystem
from avcap.systems.memory import MemorySystem
from avcap.systems.outside import OutsideSystem
from avcap.systems.planning import SHORTHANDS, EntryContext
from avcap.systems.pretrained import PretrainedSystem
from avcap.systems.trained import TrainedSystem

# By the key that marks an entry; the first that it has decides. A user's kind is `system: module:Class`.
KINDS: dict[str, type[System]] = {
    "late": LateSystem,
    "nbest": OutsideSystem,
    "memory": MemorySystem,
    "captioner": PretrainedSystem,
    "encoders": TrainedSystem,
}
DESCRIPTIONS = {kind.description: kind for kind in KINDS.values() if kind.description}
HUB_FAMILY = "HuggingFaceTB/SmolVLM"  # any other name is more likely a mistyped folder


def plan_systems(settings: ExperimentSettings) -> dict[str, System]:
    entries = {f"systems.{at}": _in_full(raw, settings, f"systems.{at}") for at, raw in enumerate(settings.systems)}
    encoders = {name: make_encoder(name, own, f"encoders.{name}") for name, own in settings.encoders.items()}
    systems: dict[str, System] = {}
    for where, entry in sorted(entries.items(), key=lambda pair: "late" in pair[1]):  # members come first
        kind = _kind(str(entry.pop("system", "") or next((key for key in KINDS if key in entry), "encoders")))
        system = kind.plan(entry, EntryContext(where, settings, encoders, systems))
        if system.name.casefold() in map(str.casefold, systems):  # some file systems ignore case
            raise UserError(f"Two systems are called {system.name!r}. Give one of them a `name`.")
        systems[system.name] = system
    return systems


def _in_full(raw: Any, settings: ExperimentSettings, where: str) -> dict[str, Any]:
    if isinstance(raw, Mapping):
        return dict(raw)
    if not isinstance(raw, str):
        raise UserError(f"{where} cannot be {raw!r}. Write a system as vgg16+mfcc, or as {{late: [vgg16, mfcc]}}.")
    if raw in SHORTHANDS and raw not in settings.encoders:
        return dict(SHORTHANDS[raw])
    return {"system": raw} if ":" in raw else {"encoders": [name.strip() for name in raw.split("+")]}


def _kind(name: str) -> type[System]:
    return KINDS.get(name) or import_class(name, System, "system")  # type: ignore[type-abstract]


def kind_name(kind: type[System]) -> str:
    """As a model folder records it. A built-in kind's name is no import path, so that its file may move."""
    return next((name for name in KINDS if KINDS[name] is kind), f"{kind.__module__}:{kind.__qualname__}")


def open_models(names: Sequence[str | Path], options: OpenOptions) -> System:
    """One system for all that `--model` names: the only one, or else a late fusion of them."""
    own = options if len(names) == 1 else options.for_members()
    systems = [_open_model(Path(name), own) for name in names or [DEFAULT_WEIGHTS]]
    if len(systems) == 1 and (systems[0].members or not (options.utility or options.idf or options.weights[1:])):
        return systems[0]
    return LateSystem.untuned(systems, options)


def _open_model(name: Path, options: OpenOptions) -> System:
    if (name / "config.json").is_file() or name.as_posix().startswith(HUB_FAMILY):
        system = PretrainedSystem.of(name.as_posix())
        for encoder in system.encoders.values():
            encoder.fetch()
        return system
    return open_folder(name, options)


def open_folder(folder: Path, options: OpenOptions) -> System:
    from avcap.formats.model_folder import reading

    if not folder.is_dir():
        raise UserError(f"There is no model folder {folder}.")
    found = [name for name in DESCRIPTIONS if (folder / name).is_file()]
    if not found:
        inside = [str(file.parent) for name in DESCRIPTIONS for file in sorted(folder.glob(f"*/{name}"))]
        hint = f" These are: {some(inside)}." if inside else ""
        raise UserError(f"{folder} is not a model folder: it has no {' or '.join(reversed(DESCRIPTIONS))}.{hint}")
    description = found[-1]
    with reading(folder, description):
        if description != DESCRIPTION:
            return DESCRIPTIONS[description].open(folder, options)
        kind = str(read_description(folder, DESCRIPTION)["system"])
        options.check_trust(folder, "system", kind)
        return _kind(kind).open(folder, options)
