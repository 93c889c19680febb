"""`avcap compare`: experiments side by side."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from avcap.core.errors import UserError
from avcap.core.locations import Paths, listed

if TYPE_CHECKING:
    from pandas import DataFrame


def compare(
    experiments: Paths, *, split: str | None = None, baseline: str | None = None, metrics: Sequence[str] = ()
) -> "DataFrame":
    """A line for each row of the experiments' tables, data set and metric, with a paired test against `baseline`."""
    from avcap.report.comparison import compare_experiments

    scores = compare_experiments([*map(Path, listed(experiments))], split and split.lower(), baseline)
    known, wanted = list(scores["metric"].unique()), [metric.lower() for metric in metrics]
    if missing := [metric for metric in wanted if metric not in map(str.lower, known)]:
        raise UserError(f"These experiments have no {missing[0]!r}. They have {', '.join(known)}.")
    return scores[scores["metric"].str.lower().isin(wanted)].reset_index(drop=True) if wanted else scores


def results(experiments: Paths) -> "DataFrame":
    """A line for each run, decoding and split, with the run's seed and swept settings beside its scores."""
    import pandas as pd

    from avcap.report.comparison import Experiment

    return pd.concat([Experiment(Path(folder)).runs() for folder in listed(experiments)], ignore_index=True)


def command(
    experiments: Annotated[list[Path], typer.Argument(metavar="EXPERIMENT_FOLDER...", help="As results/DATA/NAME.")],
    format: Annotated[str, typer.Option(metavar="markdown|latex|csv")] = "markdown",
    split: Annotated[
        str | None, typer.Option(metavar="val|test", help="By default test, if all have scored it.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="[EXPERIMENT/]SYSTEM", help="The row to test against. By default, the first.")
    ] = None,
    metrics: Annotated[
        list[str] | None, typer.Option("--metric", help="Show only this; repeat it for several.")
    ] = None,
) -> None:
    """Print finished experiments side by side, with the best in bold and significant differences marked."""
    from avcap.report.comparison_text import FORMATS

    if format.lower() not in FORMATS:
        raise UserError(f"There is no format {format!r}. Choose {', '.join(FORMATS)}.")
    print(FORMATS[format.lower()](compare(experiments, split=split, baseline=baseline, metrics=metrics or ())), end="")
