"""What a reader met in a file: faults that it mended, and faults that lose the clip."""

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
    """A reader fills this in as it goes. With no corrections, it gave just what avcap 0.2.0 gave."""

    corrections: set[Correction] = field(default_factory=set)
    damaged: int = 0  # packets that were skipped

    def facts(self) -> dict[str, str | int]:
        """For an entry in a store. An ordinary file has none."""
        facts: dict[str, str | int] = {"corrected": " ".join(sorted(self.corrections)), "damaged": self.damaged}
        return {name: value for name, value in facts.items() if value}


@contextmanager
def losing_only_this_clip() -> Iterator[None]:
    """Whatever a file makes a library raise becomes `Unavailable`, so that its batch goes on."""
    try:
        yield
    except (Unavailable, UserError):
        raise
    except FFmpegError as error:
        raise Unavailable("lost", f"the file cannot be decoded: {error.strerror}") from error
    except Exception as error:
        if isinstance(error, OSError) and error.errno in NO_ROOM:  # no fault of the file's
            raise
        raise Unavailable("lost", f"the file cannot be decoded: {type(error).__name__}: {error}") from error
