"""N-best lists or captions that were made elsewhere."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field

from avcap.core.errors import UserError
from avcap.core.settings import Name, Settings, validated
from avcap.settings.hardware import Hardware
from avcap.systems.base import Describe, System
from avcap.systems.planning import EntryContext

if TYPE_CHECKING:
    from avcap.kernels.runtime import Runtime
    from avcap.systems.jobs import Inputs, Outputs


class OutsideEntry(Settings):
    nbest: Annotated[tuple[str, ...], Field(min_length=1)] | str
    name: Name


class OutsideSystem(System):
    description, reads, decoding, workload = None, "lists", "outside", "light"
    rules = "build_outside", "outside_system"

    @classmethod
    def plan(cls, entry: Mapping[str, Any], context: EntryContext) -> Self:
        own = validated(OutsideEntry, entry, context.where)
        files = (own.nbest,) if isinstance(own.nbest, str) else own.nbest
        for file in files:
            if not Path(file).is_file():
                raise UserError(f"{context.where}: there is no file {file}.")
        return cls(name=own.name, outside_files=files)

    @property
    def group(self) -> str:
        return "outside"

    def load(self, runtime: Runtime) -> Describe:
        raise UserError(f"The lists of {self.name} were made elsewhere, so it cannot caption other clips.")

    def generate(self, inputs: Inputs, outputs: Outputs, hardware: Hardware) -> None:
        """Copies the lists under the data set's own ids. As in `avcap score`, an unknown id is an error."""
        from avcap.formats.clip_names import ClipNames
        from avcap.formats.system_outputs import SystemOutput
        from avcap.metrics.scorer import check_ids

        assert inputs.dataset
        known = {clip.id for clip in inputs.dataset.clips} | inputs.dataset.left_out.keys()
        lists = SystemOutput([*map(Path, self.outside_files)], ClipNames(known, inputs.dataset.other_names))
        check_ids(lists, [clip for clip in lists if clip in known], lists.name)
        lists.check_not_references(inputs.captions["val"] | inputs.captions["test"])
        for split in outputs.splits:
            clips = [clip for clip in inputs.captions[split] if clip in lists]
            outputs.write(split, ((clip, lists[clip]) for clip in clips), len(clips))
