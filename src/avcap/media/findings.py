"""What went wrong while reading a file: the corrections that were applied, and errors that lose the clip."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from av import FFmpegError

from avcap.core.atomic import NO_ROOM
from avcap.core.clips import Unavailable
from avcap.core.errors import UserError

Correction = Literal["alpha", "antiphase", "aspect", "clock", "damage", "gaps", "hdr", "image", "matrix"]


@dataclass
class Findings:
    """Filled in while a clip is read. If there are no corrections, avcap 0.2.0 decoded the clip identically."""

    corrections: set[Correction] = field(default_factory=set)
    damaged: int = 0  # packets that were skipped

    def add_damage(self, packets: int = 1) -> None:
        self.damaged += packets
        self.corrections.add("damage")

    def facts(self) -> dict[str, str | int]:
        """The attributes to store with the clip's entry. An ordinary file has none."""
        facts: dict[str, str | int] = {"corrected": " ".join(sorted(self.corrections)), "damaged": self.damaged}
        return {name: value for name, value in facts.items() if value}


@contextmanager
def losing_only_this_clip() -> Iterator[None]:
    """Turn any decoding error into `Unavailable`, so that one bad file does not stop the batch."""
    try:
        yield
    except (Unavailable, UserError):
        raise
    except FFmpegError as error:
        raise Unavailable("lost", f"the file cannot be decoded: {error.strerror}") from error
    except Exception as error:
        if isinstance(error, OSError) and error.errno in NO_ROOM:  # a full disk is not this file's fault
            raise
        raise Unavailable("lost", f"the file cannot be decoded: {type(error).__name__}: {error}") from error
