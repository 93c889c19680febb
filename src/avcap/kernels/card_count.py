"""The number of usable GPUs, for planning, which must not import torch."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version

from avcap.core.atomic import write_text
from avcap.core.cache import cache_folder
from avcap.core.keys import digest


def usable_cards() -> int:
    """Ask torch in a subprocess. That takes seconds, so the answer is cached for these GPUs, driver and torch."""
    if not shutil.which("nvidia-smi"):
        return 0
    cards = _stdout("nvidia-smi", "--query-gpu=uuid,driver_version", "--format=csv")
    key = digest([cards, os.environ.get("CUDA_VISIBLE_DEVICES"), sys.prefix, version("torch")])
    answer = cache_folder() / "cards" / key
    if answer.exists():
        return int(answer.read_text())
    count = _stdout(sys.executable, "-m", "avcap.kernels.cards").strip()
    if not count.isdigit():  # torch is broken, which the jobs will report
        return 0
    with suppress(OSError):
        write_text(answer, count)
    return int(count)


def _stdout(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True).stdout
