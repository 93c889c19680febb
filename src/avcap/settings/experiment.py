"""The settings of a whole experiment, as config files give them."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from avcap.core.errors import UserError
from avcap.core.settings import Name, Settings
from avcap.metrics.catalog import StandardMetric, find_metric, find_metrics
from avcap.metrics.settings import ScoreSettings
from avcap.settings.captioner import ModelSettings, SearchSettings, TrainingSettings
from avcap.settings.dataset import DatasetSettings, DownloadSettings
from avcap.settings.hardware import Device, Precision
from avcap.settings.scoring import MbrSettings
from avcap.settings.texts import MemorySettings, TextSettings


def as_list(value: Any) -> Any:
    return [item.strip() for item in value.split(",")] if isinstance(value, str) else value


SWEPT_SECTIONS = ("model", "training", "search", "memory", "mbr", "encoders", "systems")
Listed = BeforeValidator(as_list)  # so that `a, b` and `a` may stand for lists


def _as_values(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else as_list(str(value))


def _dotted(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The same settings with no nesting, as in {"model.cells": ...}."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= {f"{key}.{k}": x for k, x in _dotted(value).items()} if isinstance(value, Mapping) else {key: value}
    return flat


class PublishedResults(Settings):
    data: str
    clips: PositiveInt | None = None  # that were scored
    scores: dict[str, dict[StandardMetric, float]]  # by system


class Published(Settings):
    source: str
    encoders: dict[str, str]  # the model that the paper uses under each encoder name
    results: tuple[PublishedResults, ...]


class ReportSettings(Settings):
    splits: Annotated[tuple[Literal["val", "test"], ...], Listed] = Field(("val", "test"), min_length=1)
    best_by: str | None = None  # the metric that picks a sweep's best point; by default CIDEr, or else the first

    @property
    def shown(self) -> str:
        """The split in the table."""
        return "test" if "test" in self.splits else "val"


class ExperimentSettings(Settings):
    experiment: Name = "demo"
    dataset: DatasetSettings = DatasetSettings()
    pretraining: dict[Name, DatasetSettings | None] = Field(default_factory=dict)
    evaluate_on: dict[Name, DatasetSettings] = Field(default_factory=dict)
    texts: TextSettings = TextSettings()
    download: DownloadSettings = DownloadSettings()
    keep_frames: bool = False
    encoders: dict[Name, dict[str, Any]] = Field(default_factory=dict)
    systems: Annotated[tuple[Any, ...], Listed] = Field(min_length=1)
    seeds: Annotated[tuple[NonNegativeInt, ...], BeforeValidator(_as_values)] = ()
    sweep: dict[str, Annotated[tuple[Any, ...], BeforeValidator(_as_values), Field(min_length=1)]] = Field(
        default_factory=dict
    )
    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()
    search: SearchSettings = SearchSettings()
    memory: MemorySettings = MemorySettings()
    mbr: MbrSettings = MbrSettings()
    scoring: ScoreSettings = ScoreSettings()
    report: ReportSettings = ReportSettings()
    published: Published | None = None
    device: Device = "auto"
    precision: Precision = "auto"

    @property
    def best_by(self) -> str:
        scored = find_metrics(self.scoring.metrics)
        name = find_metric(self.report.best_by).name if self.report.best_by else None
        if name and name not in scored:
            raise UserError(f"report.best_by is {name}, which is not among scoring.metrics.")
        return name or ("cider" if "cider" in scored else next(iter(scored)))

    @field_validator("sweep", mode="before")
    @classmethod
    def _flatten_sweep(cls, sweep: Any) -> Any:
        return _dotted(sweep) if isinstance(sweep, Mapping) else sweep

    @model_validator(mode="after")
    def _check_variations(self) -> Self:
        for key in self.sweep:
            if key == "training.seed":
                raise ValueError("sweep: list training.seed's values as `seeds`. The best seed must not be picked.")
            if key == "mbr.utilities" or not key.startswith(tuple(f"{name}." for name in SWEPT_SECTIONS)):
                raise ValueError(f"sweep: {key} cannot be swept. Choose a setting under {', '.join(SWEPT_SECTIONS)}.")
        if self.sweep and "val" not in self.report.splits:
            raise ValueError("A sweep's best point is picked on validation clips, so report.splits needs val.")
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("seeds: a seed is listed twice.")
        return self
