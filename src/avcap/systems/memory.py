"""A memory, which retrieves captions by their similarity to the clip."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field

from avcap.core.fingerprints import file_digest
from avcap.core.settings import Name, Settings, validated
from avcap.encoders.catalog import with_revision
from avcap.retrieval.dual_encoders import aligned
from avcap.settings.experiment import Listed
from avcap.settings.hardware import Hardware
from avcap.settings.texts import MemorySettings
from avcap.systems.base import Describe, System
from avcap.systems.folders import OpenOptions, checked_widths, stored_encoder
from avcap.systems.planning import EntryContext

if TYPE_CHECKING:
    from avcap.kernels.runtime import Runtime
    from avcap.retrieval.memory import Memory
    from avcap.systems.jobs import Inputs


class MemoryEntry(Settings):
    memory: Annotated[tuple[Name, ...], Listed] = Field(min_length=1)  # the encoders that compare clips with text
    name: Name = "memory"


class MemorySystem(System):
    memory: MemorySettings = MemorySettings()

    files, description = ("memory.safetensors",), "memory.json"
    decoding, workload = "recall", "light"
    rules = "memory_system", "generate_memory"

    @classmethod
    def plan(cls, entry: Mapping[str, Any], context: EntryContext) -> Self:
        own, settings = validated(MemoryEntry, entry, context.where), context.settings
        return cls(
            name=own.name,
            encoders={name: aligned(encoder) for name, encoder in context.encoders(own.memory).items()},
            text_encoders=own.memory,
            precision=settings.precision,
            memory=settings.memory,
        )

    @classmethod
    def open(cls, folder: Path, options: OpenOptions) -> Self:
        system = cls(name="memory", folder=folder)
        indexes = system._stored.spaces
        encoders = {index.name: stored_encoder(folder, index.features, options) for index in indexes}
        precision = "float32" if indexes[0].features["precision"] == "float32" else "auto"
        return system.model_copy(update={"encoders": encoders, "precision": precision})

    def key(self) -> dict[str, Any]:
        return {"version": 1, "inputs": self.feature_settings(), "memory": self.memory}

    def identity(self) -> Any:
        return [file_digest(self.folder / name) for name in reversed(self.model_files())]

    @property
    def group(self) -> str:
        return "retrieval"

    def build(self, inputs: Inputs, folder: Path, hardware: Hardware) -> None:
        import numpy as np

        from avcap.decoding.mbr import idf_of
        from avcap.retrieval.folder import save_memory
        from avcap.retrieval.memory import Index, Memory

        assert inputs.texts
        (train_ids, groups), train = inputs.texts, inputs.captions["train"]
        features = inputs.features(train)
        indexes = [
            Index.of(
                **with_revision(entry),
                groups=np.load(inputs.text_vectors[entry["name"]]),
                clips=[features[i][k] if i in train else None for i in train_ids],
            )
            for k, entry in enumerate(self.feature_settings())
        ]
        save_memory(Memory(groups, indexes, idf_of(train.values()), self.memory), folder)

    def load(self, runtime: Runtime) -> Describe:
        import torch

        widths = [(index.name, len(index.usual)) for index in self._stored.spaces]
        return lambda clips: self._stored.retrieve(
            {i: checked_widths(self.folder, own, widths) for i, own in clips.items()}, runtime, torch.get_num_threads()
        )

    @cached_property
    def _stored(self) -> Memory:
        from avcap.retrieval.folder import load_memory

        return load_memory(self.folder)
