"""How long each stage took, from the logs of its jobs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

Logs = Mapping[str, Mapping[str, Sequence[str]]]  # log files by stage, then by encoder or system ("" if neither)


class Stage(NamedTuple):
    name: str
    jobs: int
    untimed: int  # jobs whose log is gone or unfinished
    parts: dict[str, float]  # seconds by encoder or system, counting only jobs with a finished log

    @property
    def seconds(self) -> float:
        return sum(self.parts.values())


def stage_times(logs: Logs) -> Iterator[Stage]:
    for name, parts in logs.items():
        times = {part: [_seconds(Path(file)) for file in files] for part, files in parts.items()}
        if jobs := [seconds for own in times.values() for seconds in own]:
            totals = {part: sum(filter(None, own)) for part, own in times.items() if set(own) != {None}}
            yield Stage(name, len(jobs), jobs.count(None), totals)


def _seconds(log: Path) -> float | None:
    found = re.search(rb"Finished in ([\d.]+) s\s*\Z", log.read_bytes()) if log.exists() else None
    return float(found[1]) if found else None


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    if round(seconds) < 3600:
        return "{} min {:02} s".format(*divmod(round(seconds), 60))
    return "{} h {:02} min".format(*divmod(round(seconds / 60), 60))
