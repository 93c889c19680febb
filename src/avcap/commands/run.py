"""`avcap run`: Snakemake, in the current folder."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from avcap.core.errors import UserError


def run(preset: str | None = None, settings: Mapping[str, Any] | None = None, arguments: Sequence[str] = ()) -> None:
    """Run the workflow. `settings` may have dotted keys, and `arguments` are Snakemake's own."""
    if subprocess.run(_snakemake_call(preset, settings or {}, arguments)).returncode:
        raise UserError("The workflow did not finish. The cause is shown above.")


def _snakemake_call(preset: str | None, settings: Mapping[str, Any], arguments: Sequence[str]) -> list[str]:
    import json
    from argparse import ArgumentParser

    from avcap.core.atomic import write_text
    from avcap.core.keys import digest
    from avcap.project import ROOT, preset_file
    from avcap.settings.files import read_config
    from avcap.settings.overrides import merged, undotted

    # Snakemake heeds only its last --configfile, so the preset, the user's files and --set become one.
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="+", action="extend", type=Path, default=[])
    known, rest = parser.parse_known_args(arguments)
    config: dict[str, Any] = {}
    for file in [*([preset_file(preset)] if preset else []), *known.configfile]:
        config = merged(config, read_config(file))
    config = json.loads(json.dumps(merged(config, undotted(settings)), default=str))

    call = [sys.executable, "-m", "avcap.commands.run_watched"]
    if config:
        path = Path(".snakemake", "avcap", f"{digest(config)}.json").absolute()
        write_text(path, json.dumps(config))
        call += ["--configfile", str(path)]
    if not _names_cores_or_a_cluster(rest):
        call += ["--cores", "all"]
    snakefile = Path("Snakefile") if Path("Snakefile").exists() else ROOT / "Snakefile"
    return [*call, "--snakefile", str(snakefile), *rest]


def _names_cores_or_a_cluster(arguments: Sequence[str]) -> bool:
    """If so, `--cores all` must not be added: Snakemake would cut remote jobs' threads down to this machine's cores."""
    options = ("-c", "--cores", "-j", "--jobs", "-e", "--executor", "--profile", "--workflow-profile")
    return "SNAKEMAKE_PROFILE" in os.environ or any(argument.startswith(options) for argument in arguments)


def command(
    context: typer.Context,
    preset: Annotated[str | None, typer.Option(help="modern, msvd, msrvtt or boaw.")] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting, such as training.seed=1.")
    ] = None,
) -> None:
    """Run the workflow in the current folder. Other arguments, such as --cores 4, -n or a target, go to Snakemake."""
    from avcap.settings.overrides import parse_assignments

    call = _snakemake_call(preset, parse_assignments(assignments or []), context.args)
    os.execv(call[0], call)  # signals then reach Snakemake itself
