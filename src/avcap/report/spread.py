"""Plots of the scores over seeds and over a sweep, laid out for the page to draw as SVG."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from avcap.report.curves import Axis
from avcap.report.outline import Row
from avcap.report.results import Line, Results

WIDTH, ROW_HEIGHT = 260, 22  # of the area between the axes


class Mark(NamedTuple):
    label: str
    mean: float
    seeds: list[tuple[str, float]]  # each run's name and score
    is_best: bool


@dataclass(frozen=True)
class DotPlot:
    """A line of dots for each row of the table."""

    title: str
    measure: str
    marks: list[Mark]
    is_sweep: bool

    @property
    def axis(self) -> Axis:
        return Axis.around([score for mark in self.marks for _, score in mark.seeds])

    def x(self, score: float) -> float:
        return round(WIDTH * self.axis.share(score), 1)


def dot_plots(shown: Results, validation: Results, runs: Sequence[Line]) -> Iterator[DotPlot]:
    """`runs` are the lines of scores.csv. A sweep is plotted on the validation clips, on which its best is picked."""
    rows, best = shown.outline.rows, shown.best_points
    if any(len(row.runs) > 1 for row in rows):
        for metric, title in shown.metrics.items():
            if marks := _marks(shown, metric, {row.system: row.label for row in rows}, runs):
                yield DotPlot(f"{title} by seed", f"{shown.split} {title}", marks, is_sweep=False)
    swept: dict[str, list[Row]] = {}
    for row in rows:
        if row.point:
            swept.setdefault(row.entry, []).append(row)
    for entry, own in swept.items():
        marks = _marks(validation, metric := shown.best_by, {row.system: row.point_label for row in own}, runs, best)
        if marks:
            yield DotPlot(f"The sweep of {entry}", f"validation {shown.metrics[metric]}", marks, is_sweep=True)


def _marks(
    results: Results, metric: str, labels: dict[str, str], runs: Sequence[Line], best: frozenset[str] = frozenset()
) -> list[Mark]:
    scores = {(x["system"], x["decoding"]): x[metric] for x in runs if x["split"] == results.split}
    runs_of = {row.system: row.runs for row in results.outline.rows}
    return [
        Mark(
            labels[row.system],
            float(line[metric]),
            [(run, float(scores[run, line["decoding"]])) for run in runs_of[row.system]],
            row.system in best,
        )
        for row in results.rows()
        if row.system in labels and (line := row.lines[metric])[metric]
    ]
