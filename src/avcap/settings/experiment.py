"""The settings of a whole experiment, as config files give them."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from avcap.core.settings import Name, Settings
from avcap.metrics.catalog import StandardMetric
from avcap.metrics.settings import ScoreSettings
from avcap.settings.captioner import ModelSettings, Rate, SearchSettings, TrainingSettings
from avcap.settings.dataset import DatasetSettings, DownloadSettings, Location
from avcap.settings.hardware import Device, Precision
from avcap.settings.scoring import MbrSettings
from avcap.settings.texts import MemorySettings, TextSettings


def _as_list(value: Any) -> Any:
    return [item.strip() for item in value.split(",")] if isinstance(value, str) else value


Listed = BeforeValidator(_as_list)  # so that `a, b` and `a` may stand for lists
Captioner = Literal["smolvlm2"]
CAPTIONERS = get_args(Captioner)


class TrainedEntry(Settings):
    """One captioner. With several encoders, it is an early fusion."""

    encoders: Annotated[tuple[Name, ...], Listed] = Field(min_length=1)
    name: Name | None = None
    pretrain: str | None = None  # a key of `pretraining`
    pretrain_on_texts: dict[str, Any] | None = None  # amends `training` for a first stage, if `texts` names captions
    model: dict[str, Any] = Field(default_factory=dict)  # these three amend the experiment's own
    training: dict[str, Any] = Field(default_factory=dict)
    search: dict[str, Any] = Field(default_factory=dict)


class MemoryEntry(Settings):
    """Captions that are found by their similarity to the clip, in the space of each of these encoders."""

    memory: Annotated[tuple[Name, ...], Listed] = Field(min_length=1)
    name: Name = "memory"


class ZeroShotEntry(Settings):
    """A pretrained captioner, used as it is."""

    captioner: Captioner
    name: Name | None = None
    weights: Location | None = None  # a hub name or a folder; by default, those of `avcap caption`


class LateEntry(Settings):
    """Other systems' n-best lists, merged by MBR."""

    late: Annotated[tuple[str, ...], Listed] = Field(min_length=1)
    name: Name | None = None
    weights: tuple[PositiveFloat, ...] | None = None
    screen: Rate = 0  # a member is left out if its validation score is below this share of the best one's


class OutsideEntry(Settings):
    """N-best lists or captions that were made elsewhere."""

    nbest: Annotated[tuple[str, ...], Field(min_length=1)] | str
    name: Name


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
