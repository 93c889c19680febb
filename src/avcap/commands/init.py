"""`avcap init`: create a folder for an experiment."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from avcap.core.errors import UserError

# It includes the installed rules, since a copy would fall out of step with the library at the next upgrade.
SNAKEFILE = """\
from avcap.project import WORKFLOW


include: WORKFLOW


rule default:
    default_target: True
    input:
        rules.all.input,
"""


def init(folder: str | Path, preset: str | None = None) -> Path:
    """Make a folder in which `snakemake --cores N` runs the preset, or the demo. Returns its config file."""
    from avcap.project import CONFIG, ROOT, preset_file

    folder = Path(folder)
    copies = {CONFIG: preset_file(preset) if preset else ROOT / CONFIG}
    copies |= {file.relative_to(ROOT): file for file in [ROOT / "config/README.md", *ROOT.glob("profiles/*/*.yaml")]}
    for name in [Path("Snakefile"), *copies]:
        if (folder / name).exists():
            raise UserError(f"{folder / name} exists already. Choose another folder.")
    for name, original in copies.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(original, folder / name)
    (folder / "Snakefile").write_text(SNAKEFILE, encoding="utf-8")
    return folder / CONFIG


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    preset: Annotated[str | None, typer.Option(help="modern, msvd, msrvtt or boaw. By default, the demo.")] = None,
) -> None:
    """Make a folder in which `avcap run`, or a bare `snakemake --cores N`, runs an experiment."""
    print(f"The settings are in {init(folder, preset)}. To start, call `avcap run` from the new folder.")
