"""`avcap memory`: build a retrieval model for `avcap caption` from captions alone."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from avcap.core.errors import UserError
from avcap.kernels.host import as_guest

FRAMES = 4  # of each clip; eight take twice as long and score the same
RESUME = ".embedded"  # holds finished embeddings, inside the output folder, so that a killed run can resume


@as_guest()
def memory(
    captions: str | Path | Sequence[str | Path],
    output: str | Path,
    *,
    encoder: str = "siglip2",
    exact: int | None = None,
    overwrite: bool = False,
    device: str | None = None,
    precision: str | None = None,
    threads: int | None = None,
    **settings: Any,
) -> Path:
    """Write a memory of `captions` to the folder `output`, with `settings` for the encoder.

    Each of `captions` is a file, a URL, or `msrvtt` or `msvd` for that data set's training captions.
    """
    from avcap.core.settings import validated
    from avcap.encoders.catalog import make_encoder, with_revision
    from avcap.formats.replacing import STANDARD_OUTPUT
    from avcap.retrieval.collection import gather
    from avcap.retrieval.dual_encoders import aligned
    from avcap.settings.hardware import given_hardware
    from avcap.settings.texts import MemorySettings, TextSettings

    if Path(output) == STANDARD_OUTPUT:
        raise UserError("A memory is a folder, which cannot be printed. Name one with -o.")
    hardware, folder = given_hardware(device, precision, threads), Path(output)
    texts = validated(TextSettings, {"captions": captions} | ({} if exact is None else {"exact": exact}))
    windows = max(1, FRAMES // aligned(make_encoder(encoder, settings)).frames_per_window)
    chosen = aligned(make_encoder(encoder, {"max_vectors": windows, **settings}))
    if not texts.captions:
        raise UserError("Name at least one file of captions.")
    groups = gather(texts.captions, train={}, held_out={})

    # Imported only now, so that a mistake in the arguments is reported without waiting for torch.
    from avcap.decoding.mbr import idf_of
    from avcap.retrieval.embedding import embed_groups
    from avcap.retrieval.folder import check_room_for_memory, save_memory
    from avcap.retrieval.memory import Index, Memory

    check_room_for_memory(folder, overwrite)
    vectors = embed_groups(groups, chosen, texts, hardware, folder / RESUME)
    space = Index.of(
        **with_revision({"name": encoder, "features": chosen.feature_settings(hardware.precision)}), groups=vectors
    )
    save_memory(Memory(groups, [space], idf_of(groups), MemorySettings()), folder)
    shutil.rmtree(folder / RESUME)
    return folder


def command(
    captions: Annotated[
        list[str],
        typer.Argument(metavar="CAPTIONS...", help="Files of captions or of plain sentences, or msrvtt or msvd."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")],
    encoder: Annotated[str, typer.Option(help="siglip2, or xclip, which is faster but less accurate.")] = "siglip2",
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="An encoder setting, such as max_vectors=8.")
    ] = None,
    exact: Annotated[
        int | None, typer.Option(help="How many captions SigLIP 2 embeds. The others' embeddings are estimated.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the memory in that folder.")] = False,
    device: Annotated[str | None, typer.Option(help="auto, cpu, cuda or cuda:N.")] = None,
    precision: Annotated[str | None, typer.Option(help="auto or float32.")] = None,
    threads: Annotated[int | None, typer.Option(help="By default, all cores.")] = None,
) -> None:
    """Build a model for `avcap caption` from captions alone, with no videos."""
    from avcap.settings.overrides import parse_assignments

    options: dict[str, Any] = {"encoder": encoder, "exact": exact, "overwrite": overwrite}
    options |= {"device": device, "precision": precision, "threads": threads}
    folder = memory(captions, output, **options | parse_assignments(assignments or []))
    print(f"To use it: avcap caption VIDEOS --model {folder}")
