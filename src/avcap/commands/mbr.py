"""`avcap mbr`: one caption for each clip, from anyone's n-best lists."""

import math
import sys
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from avcap.commands.score import ColumnsOption, DeviceOption, FeaturesOption, MediaOption, ReferenceSource
from avcap.core.errors import UserError
from avcap.core.locations import Paths, listed
from avcap.formats.columns import Columns
from avcap.kernels.host import as_guest
from avcap.metrics.catalog import UTILITIES, find_utility


@as_guest()
def mbr(
    nbest: Paths,
    utility: str,
    output: str | Path | None = None,
    *,
    overwrite: bool = False,
    weights: Sequence[float] | None = None,
    idf: ReferenceSource | None = None,
    validation: ReferenceSource | None = None,
    columns: Mapping[str, str] | None = None,
    media: str | Path | None = None,
    features: Sequence[str | Path] = (),
    device: str | None = None,
    threads: int | None = None,
    **settings: Any,
) -> dict[str, str]:
    """Each clip's caption of least Bayes risk, from one n-best file for each system. Also written to `output`.

    The output "-" prints them. CIDEr's IDF comes from the captions `idf`, else from the hypotheses. `validation` has
    references for those of the clips on which to pick the scale. A utility that looks at the clips needs the folder
    `media` or HDF5 files of `features`. `columns` gives a table's own header for `id`, `caption` and so on.
    `settings` are the fields of `MbrSettings`.
    """
    from avcap.commands.mbr_output import MergedOutput
    from avcap.core.settings import validated
    from avcap.decoding.late_fusion import LateFusion, MemberLists
    from avcap.decoding.mbr import idf_of
    from avcap.embedding_metrics.resources import gather_resources
    from avcap.formats.captions import read_captions
    from avcap.metrics.language import is_english, warn_if_english_only
    from avcap.settings.hardware import given_hardware
    from avcap.settings.scoring import MbrSettings

    paths = [*map(Path, listed(nbest))]
    chosen, metric = validated(MbrSettings, settings), find_utility(utility)
    weights = [float(weight) for weight in weights or [1] * len(paths)]
    if len(weights) != len(paths):
        raise UserError(f"There are {len(weights)} weights for {len(paths)} systems. Give one for each.")
    if not all(0 <= weight < math.inf for weight in weights) or not any(weights):
        raise UserError(f"Weights must be 0 or more, and at least one above 0, but they are {weights}.")
    recipe = [metric.utility_name + metric.identity, weights, chosen.model_dump(), *([columns] if columns else [])]
    inputs = [*paths, idf, validation, *features, *([media] if media else [])]
    target = None if output is None else MergedOutput(Path(output), inputs, recipe, overwrite)
    files = [[path] for path, weight in zip(paths, weights, strict=True) if weight]
    hardware = given_hardware(device, None, threads)
    headers = Columns(columns)
    members = MemberLists(files, hardware.threads, headers)
    if not members.clips:
        raise UserError(f"There are no clips in {' or '.join(map(str, paths))}.")
    members.require(members.clips)
    if target:
        target.claim(members.clips)

    def read(captions: ReferenceSource) -> Mapping[str, Sequence[str]]:
        return captions if isinstance(captions, Mapping) else read_captions(Path(captions), members.clips, headers)

    hypotheses = ([caption for found in members[clip] for caption, _ in found] for clip in members.clips)
    idf_captions = hypotheses if idf is None else read(idf).values()
    references = {} if validation is None else read(validation)
    headers.check_all_found()
    if metric.english_only and validation is None:  # with validation references, tuning checks their language
        sample = {clip: [own[0].caption for own in members[clip] if own] for clip in islice(members.clips, 20)}
        if not is_english(sample):
            warn_if_english_only([metric])
    resources = gather_resources([utility], members.clips, hardware, features, media)
    fusion = LateFusion(
        utility, [weight for weight in weights if weight], chosen, lambda: idf_of(idf_captions), resources
    )
    tuning = fusion.tune(members, metric.spec, references)
    if validation is not None:
        if not tuning.captions:
            raise UserError("None of the validation references' clips is in the n-best lists.")
        result = f"{metric.name} {tuning.scores[tuning.scale]:.4f} on {len(tuning.captions)} validation clips"
        print(f"avcap: scale {tuning.scale:g} gives {result}.", file=sys.stderr)
    others = [clip for clip in members.clips if clip not in tuning.captions]
    decoded = members.map(lambda clip, lists: fusion.choose(clip, lists, tuning.scale), others)
    captions = dict.fromkeys(members.clips, "") | tuning.captions | dict(zip(others, decoded, strict=True))
    if target:
        target.write(captions)
    return captions


def command(
    nbest: Annotated[list[Path], typer.Argument(metavar="NBEST...", help="An n-best file or output for each system.")],
    utility: Annotated[
        str, typer.Option(help=f"The metric to aim at: {', '.join(UTILITIES)}, NAME=MODEL or module:Class.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The JSON Lines file to write, or - to print.")],
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an output that holds something else.")
    ] = False,
    weights: Annotated[
        list[float] | None, typer.Option("--weight", help="Give it once for each system. By default they are equal.")
    ] = None,
    scale: Annotated[
        float | None, typer.Option(help="Multiplies log-probabilities. By default 1, or the best on --validation.")
    ] = None,
    validation: Annotated[
        Path | None, typer.Option(help="References for the lists' validation clips, on which to pick the scale.")
    ] = None,
    idf: Annotated[Path | None, typer.Option(help="Captions for CIDEr's IDF. By default, the hypotheses.")] = None,
    length_normalisation: Annotated[
        float | None, typer.Option(help="Divide log-probabilities by the length to this power.")
    ] = None,
    bleu_smoothing: Annotated[float | None, typer.Option(help="Added to the counts of 2-, 3- and 4-grams.")] = None,
    columns: ColumnsOption = None,
    media: MediaOption = None,
    features: FeaturesOption = None,
    device: DeviceOption = None,
    threads: Annotated[int | None, typer.Option(help="By default, all cores.")] = None,
) -> None:
    """Merge n-best lists by minimum Bayes risk (MBR) decoding."""
    given = {"scale": scale, "length_normalisation": length_normalisation, "bleu_smoothing": bleu_smoothing}
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    options |= {"overwrite": overwrite, "weights": weights, "idf": idf, "validation": validation, "threads": threads}
    options["columns"] = Columns.parse(columns).named
    mbr(nbest, utility, output, media=media, features=features or (), device=device, **options)
