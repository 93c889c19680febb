"""What the benchmarks share: a row of the table, and ways to run one side of a comparison in a process of its own.

A benchmark is a module in this folder that defines `compare(data: Path, scale: int, device: str) -> Iterator[Row]`:

    def ours(videos):
        network = load()
        with timed():
            encode(network, videos)

    def compare(data, scale, device):
        yield Row("encoding", frames, "frames", isolated(ours, videos), isolated(plain, videos), target=3)
"""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from avcap.kernels.host import tune_own_process
from avcap.settings.hardware import Hardware

AVCAP = (sys.executable, "-c", "from avcap.cli import main; main()")
CPU_TIME = "AVCAP_BENCHMARK_CPU_TIME"  # if this variable is set, it replaces the wall clock
COLUMNS = ("job", "size", "avcap", "baseline", "ratio", "target", "avcap's MB", "baseline's MB", "note")

# A child's peak memory counts that of its parent at the fork, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.run(sys.argv[1:], stdout=sys.stderr).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, megabytes)
sys.exit(code)
"""
_timings: list[float] = []


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: float | None = None  # the peak of the largest process, without a GPU's memory
    result: Any = None
    size: float | None = None  # if this side did another amount of work than its row's


@dataclass(frozen=True)
class Row:
    job: str
    size: float
    unit: str  # what `size` counts, in the plural
    ours: Measured
    baseline: Measured | None = None
    target: float | str | None = None  # the least ratio, or words such as "under 2 s"
    note: str = ""
    as_rate: bool = True  # or else as seconds

    @property
    def ratio(self) -> float | None:
        return self._rate(self.ours) / self._rate(self.baseline) if self.baseline else None

    def cells(self) -> list[str]:
        sides, target = (self.ours, self.baseline), self.target or ""
        if not isinstance(target, str):
            target = f"{target:g}" + (", missed" if self.ratio and self.ratio < target else "")
        speeds = [self._speed(side) if side else "" for side in sides]
        peaks = [f"{side.megabytes:,.0f}" if side and side.megabytes else "" for side in sides]
        ratio = figure(self.ratio) if self.ratio else ""
        return [self.job, f"{self.size:,.10g} {self.unit}", *speeds, ratio, target, *peaks, self.note]

    def _rate(self, side: Measured) -> float:
        return (side.size or self.size) / side.seconds

    def _speed(self, side: Measured) -> str:
        return f"{figure(self._rate(side))} {self.unit}/s" if self.as_rate else f"{figure(side.seconds)} s"


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def target_for(precision: str, device: str, avx2: float, vnni: float, bfloat16: float, gpu: float) -> float:
    """The least ratio that is asked of the tuned path on this kind of processor."""
    if device != "cpu":
        return gpu
    if precision == "int16":
        from avcap.kernels.int16.instructions import AVX512_VNNI, best_instructions

        return vnni if best_instructions() is AVX512_VNNI else avx2
    return bfloat16 if precision == "bfloat16" else 1


def started(hardware: Hardware, trains: bool = False):
    """The runtime of a process that is set up as the `avcap` command's is. Baselines do without it."""
    tune_own_process(hardware.precision if trains else "auto")
    return hardware.start()


def clock() -> float:
    """Seconds, once a GPU has finished its work."""
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.synchronize()
    if not os.environ.get(CPU_TIME):
        return time.perf_counter()
    return time.process_time() + os.times().children_user + os.times().children_system


@contextmanager
def timed() -> Iterator[None]:
    """Marks what counts in a function that `isolated` runs. Several blocks are repeats, and the quickest counts."""
    start = clock()
    yield
    _timings.append(clock() - start)


def command(*words: object, cwd: Path | None = None, **environment: str) -> Measured:
    """A whole program, with its start-up. The result is what it printed."""
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, words)]
    done = subprocess.run(launch, cwd=cwd, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, words))} failed:\n{done.stderr[-4000:]}")
    wall, cpu, megabytes = map(float, done.stdout.split())
    return Measured(cpu if os.environ.get(CPU_TIME) else wall, megabytes, done.stderr)


def isolated(function: Callable[..., Any], *arguments: Any, size: float | None = None, **environment: str) -> Measured:
    """Call a benchmark's top-level function in a fresh process. Without a `timed` block, the whole call is timed."""
    with tempfile.TemporaryDirectory() as folder:
        message = Path(folder) / "call"
        message.write_bytes(pickle.dumps((function, arguments)))
        megabytes = command(sys.executable, __file__, message, **environment).megabytes
        seconds, result = pickle.loads(message.read_bytes())
    return Measured(seconds, megabytes, result, size)


def _answer(message: Path) -> None:
    function, arguments = pickle.loads(message.read_bytes())
    start = clock()
    result = function(*arguments)
    message.write_bytes(pickle.dumps((min(_timings, default=clock() - start), result)))


if __name__ == "__main__":
    import_module("harness")._answer(Path(sys.argv[1]))  # the copy of this module that the benchmarks import
