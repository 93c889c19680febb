"""`avcap caption`: captions and subtitles for anyone's files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from avcap.kernels.host import as_guest

if TYPE_CHECKING:
    from avcap.captioning.files import Captioned

Paths = str | Path | Sequence[str | Path]


@as_guest()
def caption(
    paths: Paths,
    models: Paths = (),
    output: str | Path | None = None,
    *,
    format: str | None = None,
    overwrite: bool = False,
    cut: str | None = None,
    window: float | None = None,
    utility: str | None = None,
    weights: Sequence[float] | None = None,
    scale: float | None = None,
    idf: str | Path | None = None,
    beam: int | None = None,
    trust_code: bool = False,
    device: str | None = None,
    precision: str | None = None,
    threads: int | None = None,
) -> "Captioned":
    """Captions for the files, and for those in the folders, with the reason for each file that has none.

    They are also written to `output` as they come, and a later call with that output resumes. "-" prints them.
    """
    from avcap.captioning.files import gather
    from avcap.captioning.outputs import open_output
    from avcap.captioning.settings import Cutting
    from avcap.core.settings import validated
    from avcap.settings.hardware import given_hardware
    from avcap.systems.folders import OpenOptions

    cutting = validated(Cutting, _given(cut=cut, window=window))
    fusion = {"utility": utility, "weights": weights, "scale": scale, "idf": idf}
    options = validated(OpenOptions, _given(trust_code=trust_code, beam=beam, **fusion))
    hardware = given_hardware(device, precision, threads)
    files = gather(_listed(paths))
    destination = open_output(None if output is None else Path(output), format, files, overwrite)

    # The slow imports come after the checks, so that a mistake in the arguments shows at once.
    from avcap.captioning.run import Run
    from avcap.core.keys import digest
    from avcap.systems.catalog import open_models
    from avcap.systems.predictor import Predictor

    system = open_models(_listed(models), options)
    if precision is None:
        hardware = hardware.model_copy(update={"precision": system.precision})
    system = system.at_precision(hardware.precision)
    recipe = digest([system.fingerprint(), options.fusion_key(), cutting, hardware.precision])
    return Run(Predictor(system, hardware), recipe, cutting, destination).caption(files)


def _listed(paths: Paths) -> list[Path]:
    return [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]


def _given(**options: Any) -> Mapping[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def command(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", readable=False, help="Media files, or folders.")],
    models: Annotated[
        list[Path] | None,
        typer.Option("--model", metavar="DIR", help="A model folder; several are fused by MBR. Else SmolVLM2."),
    ] = None,
    format: Annotated[
        str | None, typer.Option(metavar="jsonl|csv|vtt|srt", help="By default, the output's suffix, or jsonl.")
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A file, or a folder for subtitles. The same command again resumes.")
    ] = Path("-"),
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an output that holds something else.")
    ] = False,
    cut: Annotated[
        str | None,
        typer.Option(metavar="auto|scenes|windows|none", help="auto is scenes, for subtitles and for long files."),
    ] = None,
    window: Annotated[float | None, typer.Option(metavar="SECONDS", help="The longest part of a cut file.")] = None,
    utility: Annotated[
        str | None, typer.Option(metavar="bleu|meteor|cider", help="What MBR aims at. Several models default to bleu.")
    ] = None,
    weights: Annotated[list[float] | None, typer.Option("--weight", help="Give it once for each model.")] = None,
    scale: Annotated[float | None, typer.Option(help="Multiplies log-probabilities in MBR.")] = None,
    idf: Annotated[Path | None, typer.Option(help="Captions for CIDEr's IDF.")] = None,
    beam: Annotated[int | None, typer.Option(help="For trained systems. By default, the workflow's.")] = None,
    trust_code: Annotated[
        bool, typer.Option("--trust-code", help="Let a model import its encoders as module:Class, which runs code.")
    ] = False,
    device: Annotated[str | None, typer.Option(help="auto, cpu, cuda or cuda:N.")] = None,
    precision: Annotated[str | None, typer.Option(help="auto or float32. By default, as the models learnt.")] = None,
    threads: Annotated[int | None, typer.Option(help="By default, all cores.")] = None,
) -> None:
    """Caption files and folders, as a table or as subtitles."""
    from avcap.captioning.status import tell

    done = caption(
        paths,
        models or (),
        output,
        format=format,
        overwrite=overwrite,
        cut=cut,
        window=window,
        utility=utility,
        weights=weights,
        scale=scale,
        idf=idf,
        beam=beam,
        trust_code=trust_code,
        device=device,
        precision=precision,
        threads=threads,
    )
    if done.problems:
        captioned = len({row.path for row in done.captions})
        tell(f"Files captioned: {captioned}. Files with a problem: {len(done.problems)}.")
        raise typer.Exit(1)
