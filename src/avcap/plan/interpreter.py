"""Letting Snakemake start a Python that lies in a folder such as "My Projects"."""

import shlex
import sys
from pathlib import Path

from avcap.core.atomic import atomic_path
from avcap.core.keys import digest


def make_interpreter_safe_for_shells(state: Path) -> None:
    """Snakemake puts `sys.executable` into shell commands unquoted. It gets a launcher whose path needs no quotes."""
    quoted = shlex.quote(sys.executable)
    if quoted != sys.executable:
        launcher = state / "avcap" / f"python-{digest(quoted)}"
        with atomic_path(launcher) as temporary:
            temporary.write_text(f'#!/bin/sh\nexec {quoted} "$@"\n', encoding="utf-8")
            temporary.chmod(0o755)
        sys.executable = str(launcher)
