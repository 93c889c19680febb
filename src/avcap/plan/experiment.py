"""An experiment, checked and worked out from its config, in the terms that the rules need."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from avcap.core.errors import UserError
from avcap.core.keys import as_key, digest, readable_key
from avcap.core.settings import validated
from avcap.encoders.imported import Imported
from avcap.metrics.catalog import find_metrics, metric_encoders
from avcap.plan.data import DataPlan, dataset_name
from avcap.plan.lengths import length_limits
from avcap.plan.texts import TextPlan
from avcap.plan.threads import Threads
from avcap.plan.variants import Variant, plan_variants
from avcap.project import DEMO, with_public_dataset
from avcap.records.adoption import take_snapshot
from avcap.retrieval.dual_encoders import Aligned, aligned
from avcap.settings.dataset import HeldOutSettings
from avcap.settings.experiment import ExperimentSettings
from avcap.settings.files import read_config
from avcap.settings.overrides import merged
from avcap.systems.base import System
from avcap.systems.planning import AnyEncoder


class Plan:
    def __init__(self, config: Mapping[str, Any], demo_folder: str, results: Path | None = None) -> None:
        """`results` is the folder in which earlier results are looked for."""
        config = with_public_dataset(config)
        given = validated(ExperimentSettings, config)
        data, name = given.dataset, dataset_name(given.dataset)
        is_demo = name == "demo" and not (data.clips or data.captions or data.media)
        self._plan_systems(config)  # so that a mistake in them shows before a large data set is read
        self.data = DataPlan(name, data, Path(demo_folder) if is_demo else None, results)
        self.pretraining = {
            key: DataPlan(own.name or key, own)
            for key, own in given.pretraining.items()
            if own and any(system.dataset == key for system in self._stages())
        }
        learnt_from = [self.data, *self.pretraining.values()]
        others = {
            key: HeldOutSettings(**dict(own)) for key, own in given.evaluate_on.items() if "test" in given.report.splits
        }
        self.other_datasets = {key: DataPlan(own.name or key, own) for key, own in others.items()}
        self.datasets: dict[str, DataPlan] = {}
        for plan in [*learnt_from, *self.other_datasets.values()]:
            if (other := self.datasets.setdefault(plan.name, plan)) is plan:
                continue
            # A data set may be both pre-trained on and evaluated on, if the same clips are held out.
            is_same = (other.shard_digests, other.test_clips.clips) == (plan.shard_digests, plan.test_clips.clips)
            if plan in learnt_from or not is_same:
                raise UserError(
                    f"Two data sets, or two splits of one, are called {plan.name}. Give one another `name`."
                )
        # The folders, under the data set's, in which captions are generated and scored, each with its clips.
        self.places = {given.experiment: self.data}
        self.places |= {f"{given.experiment}/on/{key}": plan for key, plan in self.other_datasets.items()}
        if results:
            for own in self.datasets:
                take_snapshot(results / own)

        defaults = merged(length_limits(own.dataset for own in learnt_from), read_config(DEMO) if is_demo else {})
        self._plan_systems(merged(defaults, config))
        settings = self.settings
        towers = [encoder for system in self._stages() for encoder in _text_encoders(system)]
        folder = results and results / self.data.name
        self.texts = TextPlan(settings.texts, self.data.dataset, towers, settings.precision, folder)
        self._encoder_keys = {name: self._encoder_key(name) for name in self.encoders | self.networks}

    def _plan_systems(self, config: Mapping[str, Any]) -> None:
        self.settings = settings = validated(ExperimentSettings, config)
        declared = plan_variants(config, settings)
        self.variants = {name: variant for name, variant in declared.items() if not self._lacks_data(variant.system)}
        self.systems = {name: variant.system for name, variant in self.variants.items()}
        self.waiting = list(dict.fromkeys(x.entry.name for name, x in declared.items() if name not in self.systems))
        if not self.systems:
            raise UserError("Every system is pre-trained, but no data is named under `pretraining`.")
        utilities = settings.mbr.utilities if any(system.members for system in self.systems.values()) else ()
        metrics = find_metrics([*settings.scoring.metrics, *utilities])
        self.network_metrics = {name: metric for name, metric in metrics.items() if metric.has_network}
        self.scoring_encoders = list(metric_encoders(settings.scoring.metrics).values())
        stored = [
            x for system in self.systems.values() for x in system.stored_encoders.values()
        ] + self.scoring_encoders
        self.encoders = {self.feature_name(encoder): encoder for encoder in stored}
        used = [encoder for system in self.systems.values() for encoder in system.encoders.values()] + stored
        self.networks = {self.feature_name(encoder): encoder for encoder in used if encoder.is_network}

        if not settings.dataset.videos and (own := [e.model for e in used if not isinstance(e, Imported)]):
            raise UserError(f"dataset.videos is false, so only imported features can be used, and not {own[0]}.")

    def _stages(self) -> list[System]:
        """The systems, and their pre-training stages."""
        return [stage for system in self.systems.values() for stage in (system.pretraining, system) if stage]

    def _lacks_data(self, system: System) -> bool:
        if system.dataset and not self.settings.pretraining[system.dataset]:
            return True
        return any(self._lacks_data(other) for other in (*system.members, system.pretraining) if other)

    def kinds(self) -> Iterator[tuple[System, list[str]]]:
        """For each kind of system in the experiment, one example and the names of all."""
        for kind, example in {type(system): system for system in self.systems.values()}.items():
            yield example, [name for name, system in self.systems.items() if type(system) is kind]

    def systems_at(self, place: str) -> dict[str, System]:
        """Lists that were made elsewhere cover no other data set."""
        is_own = place == self.settings.experiment
        return {
            name: x for name, x in self.systems.items() if is_own or not any(y.outside_files for y in (x, *x.members))
        }

    def rows(self) -> dict[str, list[Variant]]:
        """The table's rows by name, each with a variant for each of its seeds."""
        rows: dict[str, list[Variant]] = {}
        for variant in self.variants.values():
            rows.setdefault(variant.row, []).append(variant)
        return rows

    def identity(self) -> str:
        """Changes with any setting that could change a result, whether or not the scores then do."""
        keys = [[system.key(), system.generation_key()] for system in self._stages()]
        return digest([keys, [data.selection_key for data in self.datasets.values()]])

    def data_of(self, system: System) -> DataPlan:
        return self.pretraining[system.dataset] if system.dataset else self.data

    def towers_of(self, system: System) -> list[str]:
        return [self.texts.tower_name(encoder) for encoder in _text_encoders(system)]

    def generation_key(self, name: str) -> str:
        system = self.systems[name]
        names = {"names": digest(self.data.dataset.other_names)} if system.outside_files else {}
        return as_key(**system.generation_key(), **names)

    def feature_name(self, encoder: AnyEncoder) -> str:
        """The same for the same features, in any experiment."""
        return readable_key(encoder.model, encoder.feature_settings(self.settings.precision))

    def encoder_key(self, features: str) -> str:
        return self._encoder_keys[features]

    def _encoder_key(self, features: str) -> str:
        encoder, precision = (self.encoders | self.networks)[features], self.settings.precision
        used = {"precision": precision} if encoder.is_network else {}
        return as_key(features=encoder.feature_settings(precision), weights=encoder.weights_identity(), **used)

    @property
    def feature_jobs(self) -> int:
        return len(self.data.shards) * sum(encoder.is_network for encoder in self.encoders.values())

    @property
    def gpus(self) -> int:
        """How many a job asks a cluster for. Planning cannot see the nodes, so `auto` asks for none."""
        return int(self.settings.device.startswith("cuda"))

    def threads_of(self, name: str, threads: Threads) -> int:
        system = self.systems[name]
        if system.workload == "light":  # late systems run after all the others, so those are counted apart
            return threads.each(sum(bool(other.members) == bool(system.members) for other in self.systems.values()))
        peers = [other for other in self.systems if self.systems[other].workload == system.workload]
        if system.workload == "inference":
            return threads.for_batches(len(peers))
        largest_first = sorted(peers, key=lambda other: -len(self.systems[other].encoders))
        return threads.for_system(largest_first.index(name), len(peers))


def _text_encoders(system: System) -> list[Aligned]:
    return [aligned(system.encoders[name]) for name in system.text_encoders]
