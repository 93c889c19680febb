"""A comparison of experiments as Markdown, LaTeX or CSV."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pandas as pd

from avcap.formats.spreadsheet import csv_text
from avcap.metrics.catalog import describe_column
from avcap.report.comparison import SIGNIFICANCE
from avcap.report.markdown import markdown_table

LATEX_ESCAPES = {character: rf"\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # at the start of a row, it would be read as an option of the line break before
    "*": "{*}",
    "★": r"$\star$",
    "†": r"$\dagger$",
    "±": r"$\pm$",
}


class Cell(NamedTuple):
    score: str = ""
    deviation: str = ""  # with its ± sign
    is_best: bool = False
    mark: str = ""


class Grid:
    """A row for each system, and a column for each data set and metric."""

    def __init__(self, scores: pd.DataFrame) -> None:
        self._scores = scores
        self.columns = list(dict.fromkeys(zip(scores["dataset"], scores["metric"], strict=True)))
        self.datasets = {name: [m for own, m in self.columns if own == name] for name, _ in self.columns}
        self.columns = [(name, metric) for name, metrics in self.datasets.items() for metric in metrics]
        self.headings = ["experiment", "system"][scores["experiment"].nunique() == 1 :]
        self._best = scores.groupby(["dataset", "metric"])["score"].max()

    def rows(self) -> Iterator[tuple[list[str], list[Cell]]]:
        for (experiment, _), own in self._scores.groupby(["experiment", "name"], sort=False):
            label = own["system"].iloc[0] + (" ★" if own["is_best_point"].iloc[0] else "")
            cells = {(line["dataset"], line["metric"]): self._cell(line) for line in own.to_dict("records")}
            yield [experiment, label][-len(self.headings) :], [cells.get(column, Cell()) for column in self.columns]

    def _cell(self, line: dict[str, Any]) -> Cell:
        if pd.isna(line["score"]):
            return Cell("n/a")
        score, deviation = f"{line['score']:.3f}", "" if pd.isna(line["std"]) else f" ± {line['std']:.3f}"
        is_best = score == f"{self._best[line['dataset'], line['metric']]:.3f}"
        return Cell(score, deviation, is_best, "†" if line["p_value"] < SIGNIFICANCE else "")

    def notes(self) -> Iterator[str]:
        scores = self._scores
        sizes = {
            name: " or ".join(f"{n:,}" for n in own.unique())
            for name, own in scores.groupby("dataset", sort=False)["clips"]
        }
        split = "validation" if scores["split"].iloc[0] == "val" else "test"
        yield f"Scores on {', and '.join(f'{size} {split} clips of {name}' for name, size in sizes.items())}."
        yield "The best of each column is in bold."
        if seeds := sorted(set(scores["seeds"]) - {1}):
            yield f"± is the standard deviation over {' or '.join(map(str, seeds))} seeds."
        if scores["is_best_point"].any():
            yield "★ is the point of a sweep that is best on validation clips."
        base, others = scores[scores["is_baseline"]].iloc[0], scores[~scores["is_baseline"] & scores["score"].notna()]
        if others["p_value"].notna().any():
            name = ", ".join(base[heading] for heading in self.headings)
            over = "clips and seeds" if seeds else "clips"
            yield f"† differs from the baseline, {name}, at p < {SIGNIFICANCE} by a paired bootstrap over {over}."
        testable = scores.loc[scores["is_baseline"] & scores["score"].notna(), ["dataset", "metric"]]
        if len(untested := others[others["p_value"].isna()].merge(testable)):
            names = dict.fromkeys(f"{x.experiment} on {x.dataset}" for x in untested.itertuples())
            yield f"Not tested, for want of bootstrap samples of the baseline's clips: {', '.join(names)}."


def markdown(scores: pd.DataFrame) -> str:
    def text(cell: Cell) -> str:
        return (f"**{cell.score}**" if cell.is_best else cell.score) + cell.deviation + cell.mark

    def literal(words: str) -> str:
        return re.sub(r"([\\`*\[\]]|<(?! ))", r"\\\1", words)

    grid = Grid(scores)
    titles = [describe_column(m).title + (f" ({name})" if len(grid.datasets) > 1 else "") for name, m in grid.columns]
    rows = [[*map(literal, labels), *map(text, cells)] for labels, cells in grid.rows()]
    table = markdown_table([*grid.headings, *map(literal, titles)], rows, text_columns=len(grid.headings))
    return f"{table}\n\n{literal(' '.join(grid.notes()))}\n"


def latex(scores: pd.DataFrame) -> str:
    """A table environment, which needs the package booktabs."""

    def escaped(words: str) -> str:
        return words.translate(str.maketrans(LATEX_ESCAPES))

    def text(cell: Cell) -> str:
        score = rf"\textbf{{{cell.score}}}" if cell.is_best else cell.score
        deviation = rf"{{\scriptsize{escaped(cell.deviation.replace(' ', ''))}}}" if cell.deviation else ""
        return (score or "--") + deviation + (r"$^\dagger$" if cell.mark else "")

    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    grid = Grid(scores)
    left = len(grid.headings)
    body = [rf"\begin{{tabular}}{{{'l' * (left + len(grid.columns))}}}", r"\toprule"]
    if len(grid.datasets) > 1:
        spans = [rf"\multicolumn{{{len(own)}}}{{c}}{{{escaped(name)}}}" for name, own in grid.datasets.items()]
        starts = {name: left + 1 + grid.columns.index((name, own[0])) for name, own in grid.datasets.items()}
        rules = (rf"\cmidrule(lr){{{starts[x]}-{starts[x] + len(own) - 1}}}" for x, own in grid.datasets.items())
        body += [line([""] * left + spans), " ".join(rules)]
    body.append(
        line([*map(str.capitalize, grid.headings), *(escaped(describe_column(m).title) for _, m in grid.columns)])
    )
    earlier = None
    for labels, cells in grid.rows():
        if labels[:-1] != earlier:  # the first row, or another experiment's
            body.append(r"\midrule")
        shown = labels if labels[:-1] != earlier else [""] * (left - 1) + labels[-1:]
        body.append(line([*map(escaped, shown), *map(text, cells)]))
        earlier = labels[:-1]
    caption = rf"\caption{{{escaped(' '.join(grid.notes()))}}}"
    lines = [r"\begin{table}", r"\centering\small", caption, *body, r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    return "\n".join([r"% Needs \usepackage{booktabs}.", *lines, ""])


def csv(scores: pd.DataFrame) -> str:
    records = scores.astype(object).where(scores.notna(), None).to_dict("records")
    return csv_text(list(scores.columns), records)


FORMATS: dict[str, Callable[[pd.DataFrame], str]] = {"markdown": markdown, "latex": latex, "csv": csv}
