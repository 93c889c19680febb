"""Finished experiments side by side: their scores as one DataFrame, with paired tests against a baseline row."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from avcap.core.errors import UserError, did_you_mean, some
from avcap.metrics.bootstrap import p_value
from avcap.report.outline import Outline, Row
from avcap.report.results import Line, Results, read_lines

SIGNIFICANCE = 0.05
# Two sets of bootstrap samples are paired if these fields of their signatures agree.
PAIRED_BY = ("tok", "clips", "refs", "bootstrap", "seed")


class Experiment:
    def __init__(self, folder: Path) -> None:
        if not (folder / "scores.csv").is_file():
            inside = [str(file.parent) for depth in ("*", "*/*") for file in sorted(folder.glob(f"{depth}/scores.csv"))]
            hint = f" These are: {some(inside)}." if inside else " Give a folder such as results/msvd/modern."
            raise UserError(f"{folder} is not a finished experiment: it has no scores.csv.{hint}")
        self.folder, whole = folder, Path(os.path.abspath(folder))  # noqa: PTH100 (a link keeps its own name)
        self.name, self.dataset = whole.name, whole.parent.name
        if (folder / "experiment.json").is_file():
            self.outline = Outline(**json.loads((folder / "experiment.json").read_bytes())["outline"])
        else:  # release 0.2.0 wrote none, and neither does a run that stops after scoring
            lines = read_lines(folder / "scores.csv")
            rows = {x["system"]: Row(system=x["system"], group="", label=x["system"]) for x in lines}
            split = "test" if any(line["split"] == "test" for line in lines) else "val"
            self.outline = Outline(title=self.name, split=split, rows=tuple(rows.values()))

    def places(self) -> dict[str, Path]:
        """The folder with the scores on each data set."""
        return {self.dataset: self.folder} | {name: self.folder / "on" / name for name in self.outline.other_datasets}

    def results(self, place: Path, split: str) -> Results:
        has_summary = (place / "summary.csv").is_file() and (self.folder / "experiment.json").is_file()
        return Results(self.outline, place / ("summary.csv" if has_summary else "scores.csv"), split)

    def runs(self) -> pd.DataFrame:
        """Every line of its scores.csv files, with the run's seed and swept settings."""
        rows = {run: row for row in self.outline.rows for run in row.runs or [row.system]}
        frames = []
        for dataset, place in self.places().items():
            frame = pd.read_csv(place / "scores.csv", dtype={"system": str}, keep_default_na=False, na_values=[""])
            frame = frame[frame["system"].isin(list(rows))].reset_index(drop=True)
            about = [
                {"experiment": self.name, "dataset": dataset, "system": rows[run].entry or run, "run": run}
                | {"seed": rows[run].runs.get(run), **rows[run].point}
                for run in frame.pop("system")
            ]
            frames.append(pd.concat([pd.DataFrame(about), frame], axis=1))
        return pd.concat(frames, ignore_index=True)


class _Score(NamedTuple):
    record: dict[str, Any]
    pairing: tuple[str | None, ...]
    samples: np.ndarray | None


def compare_experiments(folders: Sequence[Path], split: str | None, baseline: str | None) -> pd.DataFrame:
    """A line for each row of each experiment's table, data set and metric."""
    if not folders:
        raise UserError("Name at least one experiment's folder.")
    experiments = [Experiment(folder) for folder in dict.fromkeys(folders)]
    split = split or ("test" if all(own.outline.split == "test" for own in experiments) else "val")
    if len({(own.dataset, own.name) for own in experiments}) < len(experiments):
        for own in experiments:
            own.name = str(own.folder)
    scores = [score for own in experiments for score in _scores(own, split)]

    rows = list(dict.fromkeys((x.record["experiment"], x.record["name"]) for x in scores))
    names = {name: row for row in reversed(rows) for name in (row[1], "/".join(row))}
    if baseline is not None and baseline not in names:
        raise UserError(f"There is no row {baseline!r} to test against.{did_you_mean(baseline, names)}")
    chosen = rows[0] if baseline is None else names[baseline]
    columns: dict[tuple[str, str], list[_Score]] = {}
    for score in scores:
        score.record["is_baseline"] = (score.record["experiment"], score.record["name"]) == chosen
        columns.setdefault((score.record["dataset"], score.record["metric"]), []).append(score)
    for column in columns.values():
        base = next((score for score in column if score.record["is_baseline"]), None)
        for score in column:
            score.record["p_value"] = _p_value(score, base)
    return pd.DataFrame([score.record for score in scores])


def _scores(experiment: Experiment, split: str) -> Iterator[_Score]:
    own = experiment.results(experiment.folder, split)
    if not own.lines:
        raise UserError(f"{experiment.folder} has no scores on the {split!r} split.")
    labels = {row.system: row.label for row in experiment.outline.rows}
    for dataset, place in experiment.places().items():
        samples = dict(np.load(place / "bootstrap.npz")) if (place / "bootstrap.npz").is_file() else {}
        for row in experiment.results(place, split).rows():
            for metric, line in row.lines.items():
                record = {
                    "experiment": experiment.name,
                    "name": row.system,
                    "system": ("late: " if "late" in row.group else "") + labels[row.system],
                    "is_best_point": row.system in own.best_points,
                    "dataset": dataset,
                    "split": split,
                    "clips": int(line["clips"]),
                    "metric": metric,
                    "score": _number(line, metric),
                    **{part: _number(line, f"{metric}_{part}") for part in ("std", "low", "high")},
                    "seeds": int(line.get("seeds", 1)),
                }
                signature = dict(field.partition(":")[::2] for field in line["signature"].split("|"))
                key = "/".join([row.system, line["decoding"], split, metric])
                yield _Score(record, tuple(map(signature.get, (*PAIRED_BY, metric))), samples.get(key))


def _number(line: Line, column: str) -> float:
    return float(line.get(column) or "nan")


def _p_value(score: _Score, base: _Score | None) -> float:
    if not base or score is base or score.pairing != base.pairing or score.samples is None or base.samples is None:
        return np.nan
    return p_value(score.samples - base.samples)
