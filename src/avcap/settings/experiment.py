"""The settings of a whole experiment, as config files give them."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from avcap.core.settings import Name, Settings
from avcap.metrics.catalog import StandardMetric
from avcap.metrics.settings import ScoreSettings
from avcap.settings.captioner import ModelSettings, SearchSettings, TrainingSettings
from avcap.settings.dataset import DatasetSettings, DownloadSettings
from avcap.settings.hardware import Device, Precision
from avcap.settings.scoring import MbrSettings
from avcap.settings.texts import MemorySettings, TextSettings


def as_list(value: Any) -> Any:
    return [item.strip() for item in value.split(",")] if isinstance(value, str) else value


Listed = BeforeValidator(as_list)  # so that `a, b` and `a` may stand for lists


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

    @property
    def shown(self) -> str:
        """The split in the table."""
        return "test" if "test" in self.splits else "val"


class ExperimentSettings(Settings):
    experiment: Name = "demo"
    dataset: DatasetSettings = DatasetSettings()
    pretraining: dict[Name, DatasetSettings | None] = Field(default_factory=dict)
    texts: TextSettings = TextSettings()
    download: DownloadSettings = DownloadSettings()
    keep_frames: bool = False
    encoders: dict[Name, dict[str, Any]] = Field(default_factory=dict)
    systems: Annotated[tuple[Any, ...], Listed] = Field(min_length=1)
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
