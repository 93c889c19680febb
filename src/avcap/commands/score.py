"""`avcap score`: caption metrics for anyone's outputs."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from avcap.errors import UserError

if TYPE_CHECKING:
    from avcap.metrics.evaluate import Evaluation

Captions = str | Path | Mapping[str, str]
References = str | Path | Mapping[str, Sequence[str]]


def score(captions: Captions, references: References, **options: Any) -> "Evaluation":
    """Score one system, given as a file or as a caption for each id. The options are those of `score_systems`."""
    return score_systems([captions], references, **options)[0]


def score_systems(
    systems: Sequence[Captions],
    references: References,
    *,
    metrics: Sequence[str] | None = None,
    split: str | None = None,
    subset: bool = False,
    **settings: Any,
) -> list["Evaluation"]:
    """Score several systems on the same clips. `settings` are the fields of `ScoreSettings`.

    `split` names the clips, and selects them if the file of references has splits. `subset` leaves out the references
    of clips that the first system has no caption for.
    """
    from avcap.formats.outputs import read_output
    from avcap.metrics.evaluate import Evaluator
    from avcap.metrics.scorer import DEFAULT_METRICS, check_ids
    from avcap.settings.base import validated
    from avcap.settings.scoring import ScoreSettings

    chosen = validated(ScoreSettings, settings)
    if not systems:
        raise UserError("Name at least one system's captions.")
    outputs = [system if isinstance(system, Mapping) else read_output(Path(system)) for system in systems]
    names = _names(systems)
    known = references if isinstance(references, Mapping) else _read_references(Path(references), split, outputs[0])
    if subset:
        known = {clip: captions for clip, captions in known.items() if clip in outputs[0]} or known
    for name, output in zip(names, outputs, strict=True):
        check_ids(output, known, name)  # before any slow step
    evaluator = Evaluator(known, split or ("subset" if subset else "all"), chosen, metrics or DEFAULT_METRICS)
    return [evaluator.evaluate(output, name) for name, output in zip(names, outputs, strict=True)]


def _names(systems: Sequence[Captions]) -> list[str]:
    """A file goes by its stem, or by its path where stems would collide."""
    paths = [Path(f"system{n}" if isinstance(given, Mapping) else given) for n, given in enumerate(systems, start=1)]
    stems = [path.stem for path in paths]
    return [path.stem if stems.count(path.stem) == 1 else str(path) for path in paths]


def _read_references(path: Path, split: str | None, ids: Collection[str]) -> dict[str, list[str]]:
    from avcap.formats.captions import parse_annotations, read_captions
    from avcap.formats.documents import read_document
    from avcap.formats.split_names import SPLIT_NAMES

    references = read_captions(path, ids)
    if split is None:
        return references
    splits = {
        clip: entry.split for clip, entry in parse_annotations(read_document(path)).entries.items() if entry.split
    }
    if not splits:
        return references
    selected = {
        clip: captions
        for clip, captions in references.items()
        if splits.get(clip) == SPLIT_NAMES.get(split.lower(), split)
    }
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
    references: Annotated[Path, typer.Option(help="Reference captions: CSV, COCO JSON or a data set's own file.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object for each system.")] = False,
    metrics: Annotated[
        list[str] | None,
        typer.Option("--metric", help="bleu1 to bleu4, meteor, rouge_l or cider; repeat it for several."),
    ] = None,
    split: Annotated[
        str | None, typer.Option(help="Names the clips, and selects them if the references have splits.")
    ] = None,
    subset: Annotated[bool, typer.Option("--subset", help="Score only the clips that have a caption.")] = False,
    official: Annotated[bool, typer.Option("--official", help="Run pycocoevalcap itself, which needs Java.")] = False,
    bootstrap_samples: Annotated[int | None, typer.Option(help="For intervals and tests; 0 for neither.")] = None,
    confidence: Annotated[float | None, typer.Option(help="Of the intervals, between 0 and 1.")] = None,
    seed: Annotated[int | None, typer.Option(help="Of the bootstrap.")] = None,
) -> None:
    """Score captions with BLEU, METEOR, ROUGE-L and CIDEr.

    With several systems, each is also tested against the first.
    """
    from avcap.metrics.display import json_lines, table_lines

    given = {"official": official, "bootstrap_samples": bootstrap_samples, "confidence": confidence, "seed": seed}
    settings = {name: value for name, value in given.items() if value is not None}
    evaluations = score_systems(captions, references, metrics=metrics, split=split, subset=subset, **settings)
    print(*(json_lines if as_json else table_lines)(evaluations), sep="\n")
