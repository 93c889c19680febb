"""A captioner that is trained on one encoder's features, or on several at once (early fusion)."""

from __future__ import annotations

import json
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field

from avcap.core.atomic import staged, write_text
from avcap.core.errors import UserError, did_you_mean
from avcap.core.fingerprints import file_digest
from avcap.core.keys import digest
from avcap.core.settings import Name, S, Settings, validated
from avcap.encoders.catalog import with_revision
from avcap.formats.spreadsheet import write_csv
from avcap.retrieval.dual_encoders import is_aligned
from avcap.settings.captioner import ModelSettings, SearchSettings, TrainingSettings
from avcap.settings.experiment import Listed
from avcap.settings.hardware import Hardware
from avcap.systems.base import Describe, System
from avcap.systems.folders import OpenOptions, checked_widths, read_description, stored_encoder
from avcap.systems.planning import EntryContext

if TYPE_CHECKING:
    from avcap.kernels.runtime import Runtime
    from avcap.models.batch import ClipFeatures
    from avcap.models.trained_model import TrainedModel
    from avcap.systems.jobs import Inputs, Outputs
    from avcap.training.fit import Fitted

SEARCH = "search.json"  # the settings with which the workflow last decoded it


class TrainedEntry(Settings):
    encoders: Annotated[tuple[Name, ...], Listed] = Field(min_length=1)
    name: Name | None = None
    pretrain: str | None = None  # a key of `pretraining`
    pretrain_on_texts: dict[str, Any] | None = None  # amends `training` for a first stage, if `texts` names captions
    model: dict[str, Any] = Field(default_factory=dict)  # these three amend the experiment's own
    training: dict[str, Any] = Field(default_factory=dict)
    search: dict[str, Any] = Field(default_factory=dict)


class TrainedSystem(System):
    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()
    search: SearchSettings = SearchSettings()

    files, description = ("model.safetensors",), "model.json"
    writes, decoding, workload = ("nbest", "history", "attention"), "beam", "training"
    rules = "train_system", "generate_system"

    @classmethod
    def plan(cls, entry: Mapping[str, Any], context: EntryContext) -> Self:
        own, settings, where = validated(TrainedEntry, entry, context.where), context.settings, context.where

        def amended(shared: S, section: str) -> S:
            return validated(type(shared), shared.model_dump() | getattr(own, section), f"{where}.{section}")

        model = amended(settings.model, "model")
        system = cls(
            name=own.name or "+".join(own.encoders) + ("-pretrained" if own.pretrain else ""),
            encoders=context.encoders(own.encoders),
            precision=settings.precision,
            model=model if model.user_classes else model.model_copy(update={"options": {}}),
            training=amended(settings.training, "training"),
            search=amended(settings.search, "search"),
        )
        if own.pretrain_on_texts is not None:
            text_encoders = tuple(name for name, encoder in system.encoders.items() if is_aligned(encoder))
            if own.pretrain or not text_encoders:
                raise UserError(
                    f"{where}: pretrain_on_texts needs siglip2 or xclip among the encoders, and no `pretrain`."
                )
            training = amended(system.training, "pretrain_on_texts")
            if settings.texts.captions:
                return system._fine_tuned_after(training=training, text_encoders=text_encoders)
        if own.pretrain is not None:
            if own.pretrain not in settings.pretraining:
                hint = did_you_mean(own.pretrain, settings.pretraining)
                raise UserError(f"{where}: there is no data set {own.pretrain!r} under `pretraining`.{hint}")
            return system._fine_tuned_after(dataset=own.pretrain)
        return system

    def _fine_tuned_after(self, **first_stage: Any) -> Self:
        training = self.training.model_copy(update={"learning_rate": self.training.fine_tuning_rate})
        return self.model_copy(update={"training": training, "pretraining": self.model_copy(update=first_stage)})

    @classmethod
    def open(cls, folder: Path, options: OpenOptions) -> Self:
        stored = read_description(folder, "model.json")
        search = json.loads((folder / SEARCH).read_bytes()) if (folder / SEARCH).exists() else {}
        beam = {} if options.beam is None else {"beam": options.beam, "nbest": options.beam}
        settings = validated(ModelSettings, stored["model"])
        for what, path in settings.user_classes.items():
            options.check_trust(folder, what, path)
            if stored.get("code") != settings.code_key().get("code"):
                message = f"The {what} {path} has been edited since the model in {folder} was trained"
                print(f"avcap: {message}, so its captions may differ.", file=sys.stderr)
        system = cls(
            name="trained",
            model=settings,
            encoders={x["name"]: stored_encoder(folder, x["features"], options) for x in stored["inputs"]},
            precision="float32" if stored.get("training", {}).get("precision") == "float32" else "auto",
            search=validated(SearchSettings, search | beam),
            folder=folder,
        )
        model = system._model()
        if not all(isinstance(word, str) for word in model.vocabulary.words):
            raise ValueError("its vocabulary is not a list of words")
        if not all(tensor.isfinite().all() for tensor in model.captioner.state_dict().values()):
            raise ValueError("its weights are not all finite")
        return system

    def key(self) -> dict[str, Any]:
        readings = (encoder.reading_key() for encoder in self.encoders.values())
        return {
            "version": 1,
            "inputs": [own | {"reading": x} for own, x in zip(self.feature_settings(), readings, strict=True)],
            "model": self.model,
            "training": self.training.model_dump(exclude={"fine_tuning_rate"}),
            "precision": self.precision,
            **self.model.code_key(),
        }

    def generation_key(self) -> dict[str, Any]:
        return {"version": 2, "search": self.search, "precision": self.precision, **self.model.code_key()}

    def identity(self) -> Any:
        files = (file_digest(self.folder / name) for name in reversed(self.model_files()))
        return [*files, self.search, *self.model.code_key().values()]

    @property
    def group(self) -> str:
        return "unimodal" if len(self.encoders) == 1 else "early"

    def build(self, inputs: Inputs, folder: Path, hardware: Hardware) -> None:
        import numpy as np

        from avcap.models.trained_model import Input, TrainedModel
        from avcap.training.fit import CHECKPOINT_VERSION, Diverged, TrainingData, fit
        from avcap.training.text_clips import Texts, with_text_clips

        runtime, key, train, val = hardware.start(), self.key(), inputs.captions["train"], inputs.captions["val"]
        features, widths = inputs.features([*train, *val]), inputs.feature_widths()
        described = [
            Input(width=width, reading=encoder.reading, **with_revision(entry))
            for entry, encoder, width in zip(self.feature_settings(), self.encoders.values(), widths, strict=True)
        ]
        for k, name in enumerate(self.encoders):
            if all(features[clip_id][k] is None for clip_id in train):
                print(f"avcap: no training clip has anything for {name} to read.", file=sys.__stderr__)
        augmentations = {k: x.augmented for k, x in enumerate(self.encoders.values()) if x.augment}
        data = TrainingData(described, features, train, val, augmentations=augmentations)
        if inputs.texts:
            vectors = {name: np.load(file) for name, file in inputs.text_vectors.items()}
            data = with_text_clips(data, Texts(*inputs.texts, vectors), self.training)
        start = TrainedModel.load(inputs.pretrained) if inputs.pretrained else None

        def save(fitted: Fitted, to: Path) -> None:
            facts = {"precision": runtime.precision, "pretrained": start is not None, "best_epoch": fitted.best_epoch}
            fitted.system.save(to, key["training"] | facts)
            write_csv(to / "history.csv", list(fitted.history[0]), fitted.history)

        # The checkpoint is named for its settings and inputs, so that no other training ever resumes it.
        checkpoint = self.folder / ".resume" / f"{digest([CHECKPOINT_VERSION, inputs.made_from])}.pt"
        try:
            save(fit(data, self.model, self.training, runtime, self.name, start, checkpoint), folder)
        except (Diverged, OSError) as error:
            message = str(error).rstrip(".") + "."
            if isinstance(error, Diverged) and error.best:
                with staged(self.folder / "before-divergence") as new:
                    save(error.best, new)
                message += f" The best epoch until then is in {self.folder / 'before-divergence'}."
            if (self.folder / "model.json").exists():
                message += f" The last finished model is still in {self.folder}."
            raise UserError(message) from error
        shutil.rmtree(checkpoint.parent, ignore_errors=True)

    def load(self, runtime: Runtime) -> Describe:
        from avcap.decoding.generate import generate

        model = self._model(runtime)
        return lambda clips: generate(model, self._reduced(model, clips), self.search, runtime)

    def generate(self, inputs: Inputs, outputs: Outputs, hardware: Hardware) -> None:
        """Also records what each word of the best captions attended to."""
        from avcap.decoding.explain import modality_attention
        from avcap.decoding.generate import generate
        from avcap.media.lengths import read_lengths

        model = self._model(runtime := hardware.start())
        for split in outputs.splits:
            features = self._reduced(model, inputs.features(inputs.captions[split]))
            best = outputs.write(split, generate(model, features, self.search, runtime), len(features))
            lengths = read_lengths(inputs.frames, inputs.audio, list(best))
            records = modality_attention(model, features, best, runtime, lengths)
            write_text(outputs.attention[split], "".join(json.dumps(x, ensure_ascii=False) + "\n" for x in records))
        write_text(self.folder / SEARCH, self.search.model_dump_json() + "\n")

    def _model(self, runtime: Runtime | None = None) -> TrainedModel:
        from avcap.models.trained_model import TrainedModel

        return TrainedModel.load(self.folder, runtime.device if runtime else "cpu")

    def _reduced(self, model: TrainedModel, clips: Mapping[str, ClipFeatures]) -> dict[str, ClipFeatures]:
        widths = [(entry.name, entry.width) for entry in model.inputs]
        return {i: model.captioner.reduce(checked_widths(self.folder, own, widths)) for i, own in clips.items()}
