"""summary.csv, arranged into the rows and notes that both the Markdown table and the HTML page show."""

import csv
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from avcap.datasets.demo import SOUND_WORDS
from avcap.metrics.catalog import describe_column
from avcap.report.outline import Outline, Row

SPLIT_NAMES = {"train": "training", "val": "validation", "test": "test"}
COVERAGE_COLUMNS = {"clips": "clips", "video": "with video", "sound": "with sound", "used": "used"}
Line = dict[str, str]  # a line of a CSV file, by column


class ScoredRow(NamedTuple):
    group: str
    system: str
    label: str
    lines: dict[str, Line]  # for each metric, the line of summary.csv that it is taken from

    @property
    def shown_decoding(self) -> str:
        """The decoding whose captions the page shows. They are shown with their CIDEr, if that is among the metrics."""
        return self.lines.get("cider", next(iter(self.lines.values())))["decoding"]

    @property
    def name(self) -> str:
        """The label to use in tables that have no column for the group."""
        return f"late: {self.label}" if "late" in self.group else self.label


class PublishedColumn(NamedTuple):
    metric: str
    heading: str
    figures: dict[str, str]  # by system


class Results:
    """The scores on one split."""

    def __init__(self, outline: Outline, scores_file: Path, split: str) -> None:
        self.outline, self.split = outline, split
        lines = read_lines(scores_file)
        self.lines = [line for line in lines if line["split"] == split]
        # Each metric's title, by its column. Only the metrics' columns have an interval beside them.
        self.metrics = {name: describe_column(name).title for name in lines[0] if f"{name}_low" in lines[0]}
        self._scores: dict[str, dict[str, Line]] = {row.system: {} for row in outline.rows}  # [system][decoding]
        for line in self.lines:
            self._scores.setdefault(line["system"], {})[line["decoding"]] = line
        self.best_by = outline.best_by
        self.best_points = _best_points(outline, [line for line in lines if line["split"] == "val"])

    @property
    def title(self) -> str:
        return f"Scores on {self.lines[0]['clips']} {SPLIT_NAMES[self.split]} clips"

    def rows(self) -> Iterator[ScoredRow]:
        for row in self.outline.rows:
            if own := self._scores[row.system]:
                lines = {metric: own[_decoding_for(metric, own)] for metric in self.metrics}
                marks = " ★" * (row.system in self.best_points) + " †" * bool(self._substitutes(row))
                yield ScoredRow(row.group, row.system, row.label + marks, lines)

    def late_decodings(self) -> Iterator[tuple[str, Line]]:
        """Each MBR decoding of each late system: the system's label, and the line of scores."""
        for row in self.outline.rows:
            yield from ((row.label, line) for name, line in self._scores[row.system].items() if name.startswith("mbr-"))

    def published(self) -> list[PublishedColumn]:
        columns = []
        for results in self.outline.published.results if self.outline.published else ():
            clips = f", {results.clips:,} clips" if results.clips else ""
            for metric, title in self.metrics.items():
                found = ((name, x) for name, own in results.scores.items() for key, x in own.items() if key == metric)
                if figures := {system: f"{figure:.4f}".removesuffix("0") for system, figure in found}:
                    columns.append(PublishedColumn(metric, f"published {title} ({results.data}{clips})", figures))
        return columns

    def notes(self) -> Iterator[str]:
        outline = self.outline
        if outline.is_demo:
            yield "These clips are synthetic. The scores show that the pipeline works, not how it does on real video."
        if late := next((own for own in self._scores.values() if len(own) > 1), None):
            sources = ", ".join(f"{title} from {_decoding_for(metric, late)}" for metric, title in self.metrics.items())
            yield f"As in the paper, a late row takes each metric from the decoding that targets it: {sources}."
        if seeds := max(len(row.runs) for row in outline.rows) - 1:
            yield f"A score with ± is the mean and the standard deviation of {seeds + 1} seeds."
        if self.best_points:
            yield f"★ The point of its sweep with the best {self.metrics[self.best_by]} on the validation clips."
        yield from outline.notes
        if published := outline.published:
            yield f"Published figures are from {published.source}. They compare with ours only on the same clips."
        for name, model in {k: v for row in outline.rows for k, v in self._substitutes(row).items()}.items():
            yield f"† Not the paper's system: `{name}` is `{model}` here."
        if outline.waiting:
            yield f"Not run, since no data is named under `pretraining`: {', '.join(outline.waiting)}."
        yield from self.metric_notes()

    def metric_notes(self) -> list[str]:
        return list(dict.fromkeys(line["note"] for line in self.lines if line["note"]))

    def elsewhere(self, summary: Path) -> "Results":
        """The same systems' scores on another data set. The best points are still those of this one."""
        other = Results(self.outline, summary, "test")
        other.best_points = self.best_points
        return other

    def _substitutes(self, row: Row) -> dict[str, str]:
        """The row's encoders that are not the models that the paper used under those names."""
        papers = self.outline.published.encoders if self.outline.published else {}
        return {name: model for name, model in row.encoders.items() if papers.get(name, model) != model}


def _best_points(outline: Outline, validation: list[Line]) -> frozenset[str]:
    """Of each swept system, the row with the best mean score on the validation clips. The first wins a tie."""
    sweeps: dict[str, dict[str, float]] = {}
    for row in outline.rows:
        if row.point and (own := {line["decoding"]: line for line in validation if line["system"] == row.system}):
            score = own[_decoding_for(outline.best_by, own)][outline.best_by]
            sweeps.setdefault(row.entry, {}).update({row.system: float(score)} if score else {})
    return frozenset(max(scores, key=scores.__getitem__) for scores in sweeps.values() if scores)


def _decoding_for(metric: str, decodings: Mapping[str, object]) -> str:
    """The MBR decoding whose utility is `metric`, or else the first decoding."""
    targeting = f"mbr-{describe_column(metric).utility_name}"
    return targeting if targeting in decodings else next(iter(decodings))


def read_lines(path: Path) -> list[Line]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_attention(path: Path) -> Iterator[dict[str, Any]]:
    with path.open("rb") as file:
        yield from map(json.loads, file)


def number(text: str) -> str:
    return f"{float(text):.3f}" if text else "n/a"


def mean_and_deviation(line: Line, metric: str) -> str:
    return number(line[metric]) + (f" ± {number(std)}" if (std := line.get(f"{metric}_std")) else "")


def coverage_rows(selection: Mapping[str, Any]) -> list[list[str]]:
    counts = selection["coverage"]
    return [[SPLIT_NAMES[split], *(f"{counts[split][key]:,}" for key in COVERAGE_COLUMNS)] for split in counts]


def coverage_notes(selection: Mapping[str, Any]) -> Iterator[str]:
    if selection["left_out"]:
        yield f"Another {selection['left_out']:,} ids are left out. `clips.csv` gives the reason for each."


def attention_on_sound(outline: Outline, files: Mapping[str, Path]) -> Iterator[str]:
    """How much each system attends to audio when it names a sound. Only the demo says which words are sounds."""
    for system, file in files.items() if outline.is_demo else ():
        shares: dict[bool, list[float]] = {True: [], False: []}
        for record in read_attention(file):
            for word, share in zip(record["words"], record["attention"].get("mfcc", ()), strict=False):
                shares[word in SOUND_WORDS].append(share)
        if all(shares.values()):
            yield (
                f"In {system}, the modality attention on mfcc averages {fmean(shares[True]):.2f} for the sound words, "
                f"and {fmean(shares[False]):.2f} for the other words."
            )
