"""The workflow and config files that come with avcap."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from avcap.core.errors import UserError, did_you_mean
from avcap.settings.files import read_config

_PACKAGE = Path(__file__).parent
# A wheel carries the files inside the package; a checkout has them at its top.
ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parents[1]
WORKFLOW = ROOT / "workflow" / "Snakefile"
CONFIG = Path("config/config.yaml")
DEMO = ROOT / "config" / "demo.yaml"


def preset_file(name: str) -> Path:
    presets = {path.stem: path for path in sorted((ROOT / "config" / "presets").glob("*.yaml"))}
    if name not in presets:
        raise UserError(f"There is no preset {name!r}.{did_you_mean(name, presets)} Choose {', '.join(presets)}.")
    return presets[name]


def public_datasets() -> dict[str, Path]:
    return {path.stem: path for path in (ROOT / "config" / "datasets").glob("*.yaml")}


def with_public_dataset(config: Mapping[str, Any]) -> dict[str, Any]:
    """A public data set's name stands for its addresses and layout, unless the user lists clips of their own."""
    public = public_datasets()

    def filled(dataset: Any) -> Any:
        if isinstance(dataset, Mapping) and str(dataset.get("name")) in public and not dataset.get("clips"):
            return read_config(public[dataset["name"]]) | dict(dataset)
        return dataset

    result = {**config, "dataset": filled(config.get("dataset") or {})}
    if isinstance(config.get("pretraining"), Mapping):
        result["pretraining"] = {key: filled(dataset) for key, dataset in config["pretraining"].items()}
    if isinstance(others := config.get("evaluate_on"), Mapping):
        named = {key: {"name": key, **(x or {})} if isinstance(x or {}, Mapping) else x for key, x in others.items()}
        result["evaluate_on"] = {key: filled(dataset) for key, dataset in named.items()}
    return result
