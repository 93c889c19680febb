"""A pretrained captioner on an OpenAI-compatible server."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from avcap.core.errors import UserError
from avcap.core.settings import validated
from avcap.pretrained.address import ServerUrl
from avcap.pretrained.frames import Frames
from avcap.pretrained.prompts import Prompting
from avcap.systems.folders import DESCRIPTION, OpenOptions, read_description
from avcap.systems.planning import EntryContext
from avcap.systems.pretrained import Ask, CaptionerEntry, PretrainedSystem

if TYPE_CHECKING:
    from avcap.kernels.runtime import Runtime


class ServedEntry(CaptionerEntry):
    server: ServerUrl


class ServedSystem(PretrainedSystem):
    """Its `weights` are the name by which the server knows the model."""

    server: ServerUrl

    workload, clips_at_once = "light", 16
    rules = "build_served", "served_system"

    @classmethod
    def at(cls, server: str, model: str, prompting: Prompting, name: str = "served") -> Self:
        frames = Frames(max_vectors=prompting.frames)
        return cls.of(model, prompting, name=name, server=server, encoders={"frames": frames})

    @classmethod
    def plan(cls, entry: Mapping[str, Any], context: EntryContext) -> Self:
        own = validated(ServedEntry, {key: x for key, x in entry.items() if x is not None}, context.where)
        return cls.at(own.server, own.captioner, own.prompting, own.system_name)

    @classmethod
    def open(cls, folder: Path, options: OpenOptions) -> Self:
        """The address in the folder is never used: whoever wrote it would receive the user's frames and key."""
        stored = read_description(folder, DESCRIPTION)["settings"]
        if not options.server:
            raise UserError(
                f"The model in {folder} is {stored['weights']!r} on a server. "
                "To send frames to a server that has it, give its address with --server."
            )
        return cls.at(options.server, stored["weights"], options.prompting(stored["prompting"]))

    def identity(self) -> Any:
        """Some servers answer with their one model whatever name is asked for, so the address counts too."""
        return [self.prompting.text, self.prompting.max_tokens, self.weights, self.server]

    def load_model(self, runtime: Runtime) -> Ask:
        from avcap.pretrained.server import Server

        return Server(self.server, self.weights).answer
