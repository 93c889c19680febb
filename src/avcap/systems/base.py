"""The contract for systems. The workflow, the report and `avcap caption` know nothing else about them.

A system is its settings, plus `build`, which writes its model folder, and `load`, which gives the function that
captions clips. The workflow reads the settings while it plans, so torch is imported inside those methods.
"""

from __future__ import annotations

import json
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field

from avcap.core.atomic import write_text
from avcap.core.code_identity import code_identity
from avcap.core.fingerprints import file_digest
from avcap.core.keys import as_key
from avcap.core.settings import Name, Settings, validated
from avcap.encoders.catalog import with_revision
from avcap.settings.hardware import Hardware, Precision
from avcap.systems.folders import DESCRIPTION, FORMAT_VERSION, OpenOptions, read_description, stored_encoder
from avcap.systems.planning import AnyEncoder, EntryContext

if TYPE_CHECKING:
    from avcap.formats.outputs import Hypothesis
    from avcap.kernels.runtime import Runtime
    from avcap.models.batch import ClipFeatures
    from avcap.systems.jobs import Inputs, Outputs

# From each clip's features, in the order of the system's `encoders`, to its n-best list, best first.
# An encoder that found nothing to read, as in a silent clip, gives None.
Describe = Callable[["Mapping[str, ClipFeatures]"], "Iterable[tuple[str, list[Hypothesis]]]"]


def has_input(features: ClipFeatures) -> bool:
    """Whether any encoder found something to read in a clip. A system with no encoders needs nothing."""
    return not features or any(vectors is not None for vectors in features)


class System(Settings):
    name: Name
    encoders: Mapping[str, AnyEncoder] = Field(default_factory=dict, exclude=True)
    precision: Precision = "auto"
    folder: Path = Field(Path(), exclude=True)  # its model folder; set when that is opened, or when a job starts

    # What else it is built from. Most kinds need none of these.
    members: tuple[System, ...] = Field((), exclude=True)  # whose n-best lists and folders it reads
    pretraining: System | None = Field(None, exclude=True)  # an earlier stage of itself, which is built first
    dataset: str | None = Field(None, exclude=True)  # a key under `pretraining`, if not the experiment's data set
    text_encoders: tuple[str, ...] = Field((), exclude=True)  # those of `encoders` that embed the `texts` for it
    outside_files: tuple[str, ...] = Field((), exclude=True)  # the user's own files that `generate` reads

    files: ClassVar[tuple[str, ...]] = ()  # that `build` writes
    subfolders: ClassVar[tuple[str, ...]] = ()  # that it writes too
    description: ClassVar[str | None] = DESCRIPTION  # the file by which its folder is recognised; None if it has none
    # What `generate` starts from: stored features, the clips themselves, or other n-best lists.
    reads: ClassVar[Literal["features", "clips", "lists"]] = "features"
    writes: ClassVar[tuple[Literal["nbest", "history", "attention", "choices"], ...]] = ("nbest",)  # beside captions
    decoding: ClassVar[str] = "best"  # names its files of captions
    workload: ClassVar[Literal["training", "inference", "light"]] = "inference"  # decides its threads, and its GPU
    rules: ClassVar[tuple[str, str] | None] = None  # of its two jobs; by default, build_<class> and generate_<class>
    clips_at_once: ClassVar[int] = 32  # for `avcap caption` on a CPU; a kill costs at most this many

    @classmethod
    def plan(cls, entry: Mapping[str, Any], context: EntryContext) -> Self:
        """The system that an entry under `systems` asks for. A field `seed` follows the experiment's seeds."""
        own = {"encoders": context.encoders(entry.get("encoders", ())), "precision": context.settings.precision}
        seed = {"seed": context.settings.training.seed} if "seed" in cls.model_fields else {}
        return validated(cls, {"name": cls.__name__.lower(), **seed, **entry, **own}, context.where)

    @classmethod
    def open(cls, folder: Path, options: OpenOptions) -> Self:
        """The system that was built in `folder`."""
        stored = read_description(folder, DESCRIPTION)
        encoders = {entry["name"]: stored_encoder(folder, entry["features"], options) for entry in stored["inputs"]}
        return validated(cls, stored["settings"] | {"encoders": encoders, "folder": folder})

    def build(self, inputs: Inputs, folder: Path, hardware: Hardware) -> None:
        """Learn from the training clips and write `files` to `folder`. They move to `self.folder` when all is done."""

    @abstractmethod
    def load(self, runtime: Runtime) -> Describe: ...

    def generate(self, inputs: Inputs, outputs: Outputs, hardware: Hardware) -> None:
        """Caption the clips of each split that is scored."""
        describe = self.load(hardware.start())
        for split in outputs.splits:
            outputs.write(split, describe(inputs.features(inputs.captions[split])), len(inputs.captions[split]))

    def key(self) -> dict[str, Any]:
        """All that decides what `build` writes, apart from its input files. A change reruns it."""
        encoders = [self.encoder_key(encoder) for encoder in self.encoders.values()]
        own = self.model_dump(mode="json", exclude={"name"})
        return own | {"inputs": encoders, "code": code_identity(type(self))}

    def generation_key(self) -> dict[str, Any]:
        """The same for `generate`."""
        return self.key()

    def identity(self) -> Any:
        """JSON that changes when an opened system's captions would, apart from its encoders and the precision."""
        return [code_identity(type(self)), *(file_digest(self.folder / name) for name in self.model_files())]

    def fingerprint(self) -> list[Any]:
        """The identity with the encoders. Finished captions are reused while it stays the same."""
        return [[self.identity(), [self.encoder_key(encoder) for encoder in self.encoders.values()]]]

    def encoder_key(self, encoder: AnyEncoder) -> str:
        return as_key(features=encoder.feature_settings(self.precision), weights=encoder.weights_identity())

    def feature_settings(self) -> list[dict[str, Any]]:
        """Each encoder's name and settings, as a model folder lists them."""
        return [{"name": name, "features": own.feature_settings(self.precision)} for name, own in self.encoders.items()]

    def write_description(self, folder: Path, kind: str) -> None:
        """What `open` reads. A kind with a description of its own writes that in `build`."""
        inputs = [*map(with_revision, self.feature_settings())] if self.reads == "features" else []
        stored = {"format_version": FORMAT_VERSION, "system": kind, "settings": self.model_dump(mode="json")}
        write_text(folder / DESCRIPTION, json.dumps(stored | {"inputs": inputs}, indent=1) + "\n")

    def at_precision(self, precision: Precision) -> Self:
        return self.model_copy(update={"precision": precision})

    @classmethod
    def model_files(cls) -> tuple[str, ...]:
        return (*cls.files, *cls.subfolders, cls.description) if cls.description else ()

    @classmethod
    def rule_names(cls) -> tuple[str, str]:
        return cls.rules or (f"build_{cls.__name__.lower()}", f"generate_{cls.__name__.lower()}")

    @property
    def stored_encoders(self) -> Mapping[str, AnyEncoder]:
        """Those whose stored features its jobs read."""
        return self.encoders if self.reads == "features" else {}

    @property
    def decodings(self) -> list[str]:
        """One set of captions is written and scored for each."""
        return [self.decoding]

    @property
    def group(self) -> str:
        """The first column of its row in the table."""
        return "other"

    @property
    def label(self) -> str:
        """The second column."""
        return self.name

    @property
    def note(self) -> str:
        """A sentence to print with the table."""
        return ""
