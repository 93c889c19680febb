"""`avcap features`: one encoder's features for any media files, outside the workflow."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from avcap.kernels.host import as_guest

ENCODERS = "vgg16, c3d, xclip, siglip2, mfcc, soundnet, boaw, whisper, a hub name, a model's folder or module:Class."


@as_guest()
def features(
    files: Sequence[str | Path],
    encoder: str,
    output: str | Path,
    *,
    overwrite: bool = False,
    device: str | None = None,
    precision: str | None = None,
    threads: int | None = None,
    **settings: Any,
) -> dict[str, str]:
    """Write the files' features to the HDF5 file `output`, with `settings` for the encoder.

    Returns the files that gave no features, by id, with the reason. Each is stored as one zero vector.
    """
    from avcap.commands.features_output import FeaturesOutput
    from avcap.encoders.catalog import make_encoder
    from avcap.settings.hardware import given_hardware

    hardware, chosen = given_hardware(device, precision, threads), make_encoder(encoder, settings)
    return FeaturesOutput(Path(output), [*map(Path, files)], chosen, hardware).update(overwrite)


def command(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Video, sound or image files.")],
    encoder: Annotated[str, typer.Option(help=ENCODERS)],
    output: Annotated[Path, typer.Option("--output", "-o", help="The HDF5 file to write.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an output that holds other data.")] = False,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="An encoder setting, such as max_vectors=8.")
    ] = None,
    device: Annotated[str | None, typer.Option(help="auto, cpu, cuda or cuda:N.")] = None,
    precision: Annotated[str | None, typer.Option(help="auto or float32.")] = None,
    threads: Annotated[int | None, typer.Option(help="By default, all cores.")] = None,
) -> None:
    """Write one encoder's features for some files to HDF5."""
    from avcap.formats.store import Store
    from avcap.settings.overrides import parse_assignments

    options: dict[str, Any] = {"overwrite": overwrite, "device": device, "precision": precision, "threads": threads}
    failed = features(files, encoder, output, **options | parse_assignments(assignments or []))
    for clip_id, reason in failed.items():
        print(f"{clip_id}: {reason}; stored as a zero vector", file=sys.stderr)
    with Store(output) as store:
        if any(store[clip_id].attrs["status"] == "lost" for clip_id in failed):
            raise typer.Exit(1)
