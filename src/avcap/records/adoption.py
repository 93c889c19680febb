"""The migration of results from release 0.2.0, which kept no records, and knew files by their paths and times."""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from avcap.core.atomic import write_text
from avcap.core.clips import Source
from avcap.core.code_identity import code_files
from avcap.records.contents import Contents

if TYPE_CHECKING:
    from avcap.encoders.base import Encoder

RECORDS = ".records"
SNAPSHOT, NAMES = f"{RECORDS}/unrecorded.json", f"{RECORDS}/names.json"
NOT_RESULTS = ("media", "logs", "videos", "zero-shot")


def take_snapshot(folder: Path) -> None:
    """Notes the time and content of each result in a data set's folder, once, before any job can touch them."""
    if not folder.is_dir() or (folder / RECORDS).exists():
        return
    files: dict[str, list[Any]] = {}
    contents = Contents(folder)
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in NOT_RESULTS and not name.startswith(".")]
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        files |= {str(path): [path.stat().st_mtime_ns, contents.of(path)] for path in paths if path.is_file()}
    contents.save()
    write_text(folder / SNAPSHOT, json.dumps(files))


def is_adopted(folder: Path, rule: str, key: Any, inputs: Mapping[str, str], outputs: Mapping[str, str]) -> bool:
    """Whether costly results were up to date in the snapshot, still are, and show that they have the settings `key`.

    The other jobs run once more. They are quick, or reuse every clip.
    """
    if rule not in _HAS_SETTINGS or not (folder / SNAPSHOT).exists():
        return False
    # A system may have been pre-trained on another data set's features.
    folders = {Path(*Path(path).parts[:2]) for path in [*inputs, *outputs]}
    then = {path: facts for own in folders for path, facts in _read(own / SNAPSHOT).items()}
    if any(path not in then or then[path][1] != content for path, content in {**inputs, **outputs}.items()):
        return False
    if max(then[path][0] for path in inputs) > min(then[path][0] for path in outputs):
        return False
    return _HAS_SETTINGS[rule](key, [*map(Path, inputs)], [*map(Path, outputs)])


def _has_training(key: Any, inputs: list[Path], outputs: list[Path]) -> bool:
    stored = _read(outputs[0].with_name("model.json"))
    facts, is_pretrained = stored["training"], any(path.name == "model.json" for path in inputs)
    return (
        [{name: entry[name] for name in ("name", "features", "reading")} for entry in stored["inputs"]] == key["inputs"]
        and stored["model"] == key["model"]
        and facts.items() >= {**key["training"], "pretrained": is_pretrained}.items()
        and key["precision"] in ("auto", facts["precision"])
    )


def _has_search(key: Any, inputs: list[Path], outputs: list[Path]) -> bool:
    model = next(path for path in inputs if path.name == "model.json")
    return _read(model.with_name("search.json")) == key["search"]


def _has_memory(key: Any, inputs: list[Path], outputs: list[Path]) -> bool:
    stored = _read(outputs[0].with_name("memory.json"))
    return (stored["inputs"], stored["memory"]) == (key["inputs"], key["memory"])


_HAS_SETTINGS = {
    "train_system": _has_training,
    "generate_system": _has_search,
    "memory_system": _has_memory,
    "generate_memory": lambda *_: True,  # its settings are in the memory, which is an input
    "embed_texts": lambda *_: True,  # the file is named for its settings
}


def adopted_name(folder: Path | None, name: str, old_name: str, pattern: str) -> str:
    """`old_name` from now on, if 0.2.0 stored under it what would now be called `name`. `pattern` finds such files."""
    if folder is None or name == old_name:
        return name
    names = _read(folder / NAMES)
    if name not in names and old_name not in names.values() and any(folder.glob(pattern.format(old_name))):
        take_snapshot(folder)
        write_text(folder / NAMES, json.dumps(names := names | {name: old_name}))
    return names.get(name, name)


def old_identity(source: Source) -> str:
    state: tuple[object, ...] = ()
    if source.kind == "file":
        with suppress(OSError):
            status = Path(source.location).stat()
            state = status.st_size, status.st_mtime_ns, True
    return repr((source.location, source.start, source.end, *state))


def old_weights_identity(encoder: "Encoder", made: Path | None = None) -> str:
    """What 0.2.0 would call the encoder's weights now. Nothing matches it if the user's code is newer than `made`."""
    from avcap.encoders.imported import Imported

    if made and made.exists() and any(x.stat().st_mtime > made.stat().st_mtime for x in code_files(type(encoder))):
        return "edited"
    if isinstance(encoder, Imported):
        states = [(str(file), (status := file.stat()).st_size, status.st_mtime_ns) for file in encoder.files()]
        return hashlib.sha256(ascii(states).encode()).hexdigest()
    weights = getattr(encoder, "weights", None)
    if not (weights and Path(weights).exists()):
        return ""
    files = sorted(Path(weights).glob("*.safetensors")) if Path(weights).is_dir() else [Path(weights)]
    return repr([(file.stat().st_size, file.stat().st_mtime_ns) for file in files])


def _read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.exists() else {}
