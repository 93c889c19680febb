"""An experiment, checked and worked out from its config, in the terms that the rules need."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from avcap.core.errors import UserError
from avcap.core.keys import as_key, readable_key
from avcap.core.settings import validated
from avcap.encoders.base import AudioEncoder, VisualEncoder
from avcap.encoders.imported import Imported
from avcap.plan.data import DataPlan, dataset_name
from avcap.plan.lengths import length_limits
from avcap.plan.systems import Generating, Late, Outside, PlannedSystem, Recalling, Trained, ZeroShot, plan_systems
from avcap.plan.texts import TextPlan
from avcap.project import DEMO, with_public_dataset
from avcap.records.adoption import take_snapshot
from avcap.settings.captioner import Reading
from avcap.settings.experiment import ExperimentSettings
from avcap.settings.files import read_config
from avcap.settings.overrides import merged

Kind = TypeVar("Kind", bound=PlannedSystem)


class Plan:
    def __init__(self, config: Mapping[str, Any], demo_folder: str, results: Path | None = None) -> None:
        """`results` is the folder in which earlier results are looked for."""
        config = with_public_dataset(config)
        given = validated(ExperimentSettings, config)
        data, name = given.dataset, dataset_name(given.dataset)
        is_demo = name == "demo" and not (data.clips or data.captions or data.media)
        self._plan_systems(given)  # a slip in them shows before a large data set is read
        self.data = DataPlan(name, data, Path(demo_folder) if is_demo else None, results)
        self.pretraining = {
            key: DataPlan(own.name or key, own)
            for key, own in given.pretraining.items()
            if own and any(system.pretrain == key for system in self.trained.values())
        }
        self.datasets = {data.name: data for data in [self.data, *self.pretraining.values()]}
        if len(self.datasets) <= len(self.pretraining):
            raise UserError("Two data sets have the same name. Give each one under `pretraining` a `name` of its own.")
        if results:
            for own in self.datasets:
                take_snapshot(results / own)

        defaults = merged(
            length_limits(own.dataset for own in self.datasets.values()), read_config(DEMO) if is_demo else {}
        )
        self._plan_systems(settings := validated(ExperimentSettings, merged(defaults, config)))
        towers = [encoder for system in self.systems.values() for encoder in system.towers.values()]
        folder = results and results / self.data.name
        self.texts = TextPlan(settings.texts, self.data.dataset, towers, settings.precision, folder)
        self._encoder_keys = {name: self._encoder_key(name) for name in self.encoders | self.networks}

    def _plan_systems(self, settings: ExperimentSettings) -> None:
        self.settings = settings
        declared = plan_systems(settings)
        self.systems = {name: system for name, system in declared.items() if not self._lacks_data(system)}
        self.waiting = [name for name in declared if name not in self.systems]
        if not self.systems:
            raise UserError("Every system is pre-trained, but no data is named under `pretraining`.")
        self.generating, self.trained, self.zero_shot = self._of(Generating), self._of(Trained), self._of(ZeroShot)
        self.late, self.outside, self.memories = self._of(Late), self._of(Outside), self._of(Recalling)
        stored = [encoder for system in self.systems.values() for encoder in system.encoders.values()]
        self.encoders = {self.feature_name(encoder): encoder for encoder in stored}
        used = [*stored, *(network for system in self.systems.values() for network in system.networks)]
        self.networks = {self.feature_name(encoder): encoder for encoder in used if encoder.is_network}

        if not settings.dataset.videos and (own := [e.model for e in used if not isinstance(e, Imported)]):
            raise UserError(f"dataset.videos is false, so only imported features can be used, and not {own[0]}.")

    def _of(self, kind: type[Kind]) -> dict[str, Kind]:
        return {name: system for name, system in self.systems.items() if isinstance(system, kind)}

    def _lacks_data(self, system: PlannedSystem) -> bool:
        if isinstance(system, Late):
            return any(map(self._lacks_data, system.members))
        return isinstance(system, Trained) and bool(system.pretrain and not self.settings.pretraining[system.pretrain])

    def feature_name(self, encoder: VisualEncoder | AudioEncoder) -> str:
        """Equal for equal features, in any experiment."""
        return readable_key(encoder.model, encoder.feature_settings(self.settings.precision))

    def encoder_key(self, features: str) -> str:
        return self._encoder_keys[features]

    def _encoder_key(self, features: str) -> str:
        encoder, precision = (self.encoders | self.networks)[features], self.settings.precision
        used = {"precision": precision} if encoder.is_network else {}
        return as_key(features=encoder.feature_settings(precision), weights=encoder.weights_identity(), **used)

    def zero_shot_network(self, system: str) -> str:
        return self.feature_name(self.zero_shot[system].networks[0])

    @property
    def feature_jobs(self) -> int:
        return len(self.data.shards) * sum(encoder.is_network for encoder in self.encoders.values())

    def training_data(self, system: str, stage: str = "models") -> DataPlan:
        pretrain = self.trained[system].pretrain
        return self.pretraining[pretrain] if pretrain and stage == "pretrained" else self.data

    def training_key(self, name: str, stage: str) -> str:
        system, training = self.trained[name], self.trained[name].training
        if stage == "pretrained":
            training = system.on_texts or training
        elif system.learns_first_from:
            training = training.model_copy(update={"learning_rate": training.fine_tuning_rate})
        inputs = [
            {
                "name": modality,
                "features": encoder.feature_settings(self.settings.precision),
                "reading": encoder.model_dump(include=set(Reading.model_fields)),
            }
            for modality, encoder in system.encoders.items()
        ]
        return as_key(
            version=1,
            inputs=inputs,
            model=system.model,
            training=training.model_dump(exclude={"fine_tuning_rate"}),
            precision=self.settings.precision,
        )

    def memory_key(self, name: str) -> str:
        precision, encoders = self.settings.precision, self.memories[name].encoders
        inputs = [{"name": own, "features": encoder.feature_settings(precision)} for own, encoder in encoders.items()]
        return as_key(version=1, inputs=inputs, memory=self.settings.memory)

    @property
    def gpus(self) -> int:
        """How many a job asks a cluster for. Planning cannot see the nodes, so `auto` asks for none."""
        return int(self.settings.device.startswith("cuda"))

    def size_rank(self, system: str) -> int:
        """Among the trained systems, from 0 for the one with the most encoders."""
        return sorted(self.trained, key=lambda name: -len(self.trained[name].encoders)).index(system)
