"""Settings of the hardware."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, PositiveInt

from avcap.core.settings import Settings, validated

if TYPE_CHECKING:
    from avcap.kernels.runtime import Runtime

Device = Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")]
Precision = Literal["auto", "float32"]  # auto is bfloat16 or 16-bit integers, where the hardware is quicker with them


class Hardware(Settings):
    """What one job may use."""

    device: Device = "auto"
    precision: Precision = "auto"
    threads: PositiveInt = 1
    card_locks: Path | None = None  # the folder in which jobs that run side by side claim a GPU each

    def start(self) -> "Runtime":
        from avcap.kernels.runtime import Runtime

        return Runtime.start(self.device, self.precision, self.threads, self.card_locks)


def given_hardware(device: str | None, precision: str | None, threads: int | None) -> Hardware:
    """From a verb's options, where None asks for the default."""
    given = {"device": device, "precision": precision, "threads": usable_cores() if threads is None else threads}
    return validated(Hardware, {key: value for key, value in given.items() if value is not None})


def usable_cores() -> int:
    """The cores that this process may run on, which on a cluster are fewer than the node has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
