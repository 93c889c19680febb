"""Finding a system's kind, from an entry under `systems` or from what `--model` names."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from avcap.core.errors import UserError, some
from avcap.core.user_classes import import_class
from avcap.encoders.catalog import make_encoder
from avcap.encoders.hub import revision_of
from avcap.pretrained.prompts import Prompting
from avcap.pretrained.weights import DEFAULT_WEIGHTS
from avcap.settings.experiment import ExperimentSettings
from avcap.systems.base import System
from avcap.systems.folders import DESCRIPTION, OpenOptions, read_description
from avcap.systems.late import LateSystem
from avcap.systems.memory import MemorySystem
from avcap.systems.outside import OutsideSystem
from avcap.systems.planning import SHORTHANDS, EntryContext
from avcap.systems.pretrained import PretrainedSystem
from avcap.systems.served import ServedSystem
from avcap.systems.trained import TrainedSystem

# By the key that marks an entry; the first that it has decides. A user's kind is `system: module:Class`.
KINDS: dict[str, type[System]] = {
    "late": LateSystem,
    "nbest": OutsideSystem,
    "memory": MemorySystem,
    "server": ServedSystem,
    "captioner": PretrainedSystem,
    "encoders": TrainedSystem,
}
DESCRIPTIONS = {kind.description: kind for kind in KINDS.values() if kind.description}
HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+(@.+)?")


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
    systems = [_open_model(Path(name), own) for name in names or [_default_model(options)]]
    _refuse_unused_options(systems, options)
    if len(systems) == 1 and (systems[0].members or not (options.utility or options.idf or options.weights[1:])):
        return systems[0]
    return LateSystem.untuned(systems, options)


def _default_model(options: OpenOptions) -> str:
    if not options.server:
        return DEFAULT_WEIGHTS
    from avcap.pretrained.server import Server

    return Server(options.server).only_model()


def _open_model(name: Path, options: OpenOptions) -> System:
    if any((name / description).is_file() for description in DESCRIPTIONS):
        return open_folder(name, options)
    if options.server:
        return ServedSystem.at(options.server, name.as_posix(), options.prompting())
    # models/vgg61, where there is a folder `models`, is a mistyped path and is not looked up on the hub.
    is_hub_name = HUB_NAME.fullmatch(name.as_posix()) and not name.parent.exists()
    if is_hub_name and not revision_of(name.as_posix()):
        raise UserError(
            f"There is no model folder {name}, and the Hugging Face hub gives no model of that name. "
            "Check the name and the network. A private or gated model needs `hf auth login`."
        )
    if is_hub_name or (name / "config.json").is_file():
        return PretrainedSystem.named(name.as_posix(), options.prompting())
    return open_folder(name, options)


def _refuse_unused_options(systems: Sequence[System], options: OpenOptions) -> None:
    def uses(system: System, kind: type) -> bool:
        return isinstance(system, kind) or any(uses(member, kind) for member in system.members)

    for option, kind in {**dict.fromkeys(Prompting.model_fields, PretrainedSystem), "server": ServedSystem}.items():
        if getattr(options, option) is not None and not any(uses(system, kind) for system in systems):
            needed = "a served model" if kind is ServedSystem else "a pretrained captioner"
            raise UserError(f"--{option} is for {needed}, and --model names none. Leave it out.")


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
