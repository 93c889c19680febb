"""`avcap score`: caption metrics for any system's output."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from avcap.core.errors import UserError
from avcap.formats.columns import Columns
from avcap.kernels.host import as_guest
from avcap.metrics.catalog import BUILT_IN, find_metrics

if TYPE_CHECKING:
    from avcap.formats.annotations import Annotations
    from avcap.metrics.evaluate import Evaluation

CaptionSource = str | Path | Mapping[str, str]
ReferenceSource = str | Path | Mapping[str, Sequence[str]]

MediaOption = Annotated[Path | None, typer.Option(help="The folder of the clips, for metrics that look at them.")]
FeaturesOption = Annotated[
    list[Path] | None, typer.Option(help="In place of --media: the clips' features, from `avcap features`.")
]
ColumnsOption = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN=HEADER", help="A table's own headers, as id=videoid,caption=name.")
]
DeviceOption = Annotated[str | None, typer.Option(help="For metrics with a network: auto, cpu, cuda or cuda:N.")]


def score(captions: CaptionSource, references: ReferenceSource | None = None, **options: Any) -> "Evaluation":
    """Score one system, given as a file or as a caption for each id. The options are those of `score_systems`."""
    return score_systems([captions], references, **options)[0]


@as_guest()
def score_systems(
    systems: Sequence[CaptionSource],
    references: ReferenceSource | None = None,
    *,
    metrics: Sequence[str] | None = None,
    split: str | None = None,
    subset: bool = False,
    columns: Mapping[str, str] | None = None,
    media: str | Path | None = None,
    features: Sequence[str | Path] = (),
    device: str | None = None,
    **settings: Any,
) -> list["Evaluation"]:
    """Score several systems on the same clips. `settings` are the fields of `ScoreSettings`.

    `split` is recorded with the scores and, if the file of references has splits, selects that split's clips.
    `subset` scores only the clips that the first system has a caption for. Metrics that look at the clips need no
    references, but the folder `media` or HDF5 files of `features`. `columns` gives a table's own header for `id`,
    `caption` and so on.
    """
    from avcap.core.settings import validated
    from avcap.embedding_metrics.resources import gather_resources
    from avcap.metrics.evaluate import Evaluator
    from avcap.metrics.scorer import check_ids
    from avcap.metrics.settings import ScoreSettings
    from avcap.settings.hardware import given_hardware

    chosen = validated(ScoreSettings, settings | ({"metrics": metrics} if metrics else {}))
    if not systems:
        raise UserError("Name at least one system's captions.")
    if references is None and (
        needy := [x for x, own in find_metrics(chosen.metrics).items() if own.load().needs_references]
    ):
        raise UserError(f"Name the reference captions with --references. They are needed for {', '.join(needy)}.")
    names = _names(systems)
    outputs, known = _read(systems, references, split, Columns(columns))
    if subset:
        known = {clip: captions for clip, captions in known.items() if clip in outputs[0]} or known
    for name, output in zip(names, outputs, strict=True):
        check_ids(output, known, name)  # fail before the slow preparation of the references
    resources = gather_resources(chosen.metrics, known, given_hardware(device, None, None), features, media)
    evaluator = Evaluator(known, split or ("subset" if subset else "all"), chosen, resources)
    return [evaluator.evaluate(output, name) for name, output in zip(names, outputs, strict=True)]


def _names(systems: Sequence[CaptionSource]) -> list[str]:
    """A system is named by its file's stem, or by the whole path if two have the same stem."""
    paths = [Path(f"system{n}" if isinstance(given, Mapping) else given) for n, given in enumerate(systems, start=1)]
    stems = [path.stem for path in paths]
    return [path.stem if stems.count(path.stem) == 1 else str(path) for path in paths]


def _read(
    systems: Sequence[CaptionSource], references: ReferenceSource | None, split: str | None, columns: Columns
) -> tuple[list[dict[str, str]], Mapping[str, Sequence[str]]]:
    """Each system's captions, keyed by the references' ids, and the references. Other splits are left out."""
    from avcap.formats.captions import captions_by_clip, parse_annotations
    from avcap.formats.clip_names import ClipNames
    from avcap.formats.documents import read_document
    from avcap.formats.outputs import NbestFile
    from avcap.formats.system_outputs import SystemOutput

    first = systems[0]
    if references is None:
        references = dict.fromkeys(first if isinstance(first, Mapping) else NbestFile(Path(first), columns), ())
    if isinstance(references, Mapping):
        everything = selected = references
        names = ClipNames(references)
    else:
        found = parse_annotations(read_document(Path(references), columns=columns))
        ids = first if isinstance(first, Mapping) else NbestFile(Path(first), columns) if found.spans else ()
        everything = captions_by_clip(found, ids)
        selected = _of_split(everything, found, split, references) if split else everything
        names = ClipNames(everything, found.other_names)
    outputs = []
    for system in systems:
        if isinstance(system, Mapping):
            captions = {clip: system[name] for name, clip in names.resolve_all(system).items()}
            if len(captions) < len(system):
                raise UserError("A system's captions name one clip twice, as in 'a' and 'a.mp4'. Give it one entry.")
        else:
            output = SystemOutput([Path(system)], names, columns)
            output.check_not_references(selected)
            captions = output.first_captions()
        outputs.append({clip: text for clip, text in captions.items() if clip in selected or clip not in everything})
    columns.check_all_found()
    return outputs, selected


def _of_split(
    references: Mapping[str, Sequence[str]], found: "Annotations", split: str, path: object
) -> Mapping[str, Sequence[str]]:
    from avcap.formats.split_names import SPLIT_NAMES

    splits = {clip: own for clip in references if (own := found.split_of(clip))}
    if not splits:
        return references
    wanted = SPLIT_NAMES.get(split.lower(), split)
    selected = {clip: captions for clip, captions in references.items() if splits.get(clip) == wanted}
    if not selected:
        raise UserError(
            f"{path} has no clips of the split {split!r}. It has {', '.join(sorted(set(splits.values())))}."
        )
    return selected


def command(
    captions: Annotated[
        list[Path],
        typer.Argument(metavar="CAPTIONS...", help="System outputs or n-best lists: JSON Lines, COCO or CSV."),
    ],
    references: Annotated[
        Path | None, typer.Option(help="Reference captions: CSV, COCO JSON or a data set's own file.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object for each system.")] = False,
    metrics: Annotated[
        list[str] | None,
        typer.Option("--metric", help=f"{', '.join(BUILT_IN)}, NAME=MODEL or module:Class; repeat it for several."),
    ] = None,
    split: Annotated[
        str | None,
        typer.Option(help="Score only this split, if the references have splits."),
    ] = None,
    subset: Annotated[bool, typer.Option("--subset", help="Score only the clips that have a caption.")] = False,
    columns: ColumnsOption = None,
    tokenizer: Annotated[
        str | None,
        typer.Option(help="ptb (pycocoevalcap's) or unicode. By default, ptb if the references are English."),
    ] = None,
    media: MediaOption = None,
    features: FeaturesOption = None,
    device: DeviceOption = None,
    official: Annotated[bool, typer.Option("--official", help="Run pycocoevalcap itself, which needs Java.")] = False,
    bootstrap_samples: Annotated[int | None, typer.Option(help="For intervals and tests; 0 for neither.")] = None,
    confidence: Annotated[float | None, typer.Option(help="The intervals' level, between 0 and 1.")] = None,
    seed: Annotated[int | None, typer.Option(help="The bootstrap's random seed.")] = None,
) -> None:
    """Score captions, by default with BLEU, METEOR, ROUGE-L and CIDEr.

    With several systems, each is also tested against the first.
    """
    from avcap.metrics.display import json_lines, table_lines

    given = {"official": official, "bootstrap_samples": bootstrap_samples, "confidence": confidence, "seed": seed}
    options: dict[str, Any] = given | {"tokenizer": tokenizer, "media": media, "features": features, "device": device}
    options = {name: value for name, value in options.items() if value is not None}
    options["columns"] = Columns.parse(columns).named
    evaluations = score_systems(captions, references, metrics=metrics, split=split, subset=subset, **options)
    print(*(json_lines if as_json else table_lines)(evaluations), sep="\n")
