"""Times each job beside its baseline, and prints a Markdown table. Every core that the process may use is used."""

import argparse
import os
import platform
import sys
import traceback
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from harness import COLUMNS, CPU_TIME, command

from avcap.settings.hardware import usable_cores

BENCHMARKS = sorted(
    path.stem for path in Path(__file__).parent.glob("*.py") if "\ndef compare(" in path.read_text(encoding="utf-8")
)
ACCELERATOR = """
import sys, torch
from avcap.kernels.runtime import Runtime
runtime = Runtime.start(sys.argv[1], "auto", 1)
gpu = f"{torch.cuda.get_device_name(runtime.device)}, " if runtime.device.type == "cuda" else ""
print(f"{gpu}{torch.backends.cpu.get_cpu_capability()}, {runtime.precision}, torch {torch.__version__}")
"""


def hardware(device: str) -> str:
    facts = Path("/proc/cpuinfo")
    lines = facts.read_text().splitlines() if facts.exists() else []
    name = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
    accelerator = command(sys.executable, "-c", ACCELERATOR, device).result.splitlines()[-1]
    return f"{name}, cores: {usable_cores()}, {accelerator}"


def show(cells: Iterable[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real clips and captions")
    parser.add_argument("--only", default=",".join(BENCHMARKS), help="some of: %(default)s")
    parser.add_argument("--scale", type=int, default=1, help="1 is small, and 10 is ten times that")
    parser.add_argument("--device", default="cpu", help="cpu or cuda")
    parser.add_argument(
        "--cpu-time", action="store_true", help="for one busy core; it misses peers that outlive the timing"
    )
    options = parser.parse_args()
    names = options.only.split(",")
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {min(unknown)!r}. Choose from {', '.join(BENCHMARKS)}.")
    if not options.data.is_dir():
        parser.error(f"{options.data} is not a folder.")
    if options.scale < 1:
        parser.error("--scale must be at least 1.")
    if options.cpu_time:
        os.environ[CPU_TIME] = "1"

    print(f"{hardware(options.device)}, scale {options.scale}, {'CPU' if options.cpu_time else 'wall'} time\n")
    show(COLUMNS)
    show(["---"] * len(COLUMNS))
    failed = []
    for name in names:
        try:
            benchmark = import_module(name)
            if os.environ.get("AVCAP_BENCHMARK_RANDOM_WEIGHTS") and getattr(benchmark, "NEEDS_HUB", False):
                print(f"Not run: {name}, which needs real weights.", file=sys.stderr)
                continue
            for row in benchmark.compare(options.data.absolute(), options.scale, options.device):
                show(row.cells())
        except Exception:  # one missing peer should not cost the other rows
            traceback.print_exc()
            failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
