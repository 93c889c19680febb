"""What an entry under `systems` may refer to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from avcap.core.errors import UserError
from avcap.encoders.base import AudioEncoder, VisualEncoder
from avcap.encoders.catalog import make_encoder
from avcap.settings.experiment import ExperimentSettings, as_list

AnyEncoder = VisualEncoder | AudioEncoder
# Names that stand for a whole entry, unless the user has an encoder of that name.
SHORTHANDS = {"memory": {"memory": "siglip2"}, "smolvlm2": {"captioner": "smolvlm2"}}


@dataclass(frozen=True)
class EntryContext:
    where: str  # the entry's dotted key, for messages
    settings: ExperimentSettings
    declared_encoders: Mapping[str, AnyEncoder]
    systems: Mapping[str, Any]  # those that are planned so far, by name

    def encoders(self, names: Sequence[str] | str) -> dict[str, AnyEncoder]:
        names = as_list(names)
        if len(set(names)) < len(names):
            raise UserError(f"{self.where} names an encoder twice.")
        for name in set(names).intersection(SHORTHANDS).difference(self.declared_encoders):
            raise UserError(f"{self.where}: {name} is a whole system, not an encoder. Merge it with others by `late`.")
        return {name: self.declared_encoders.get(name) or make_encoder(name, {}) for name in names}
