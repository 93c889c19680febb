"""Learning curves, laid out for the page to draw as SVG."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from avcap.metrics.catalog import BUILT_IN
from avcap.report.results import read_lines

WIDTH, HEIGHT = 200, 110  # of the area between the axes


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: list[float]

    @classmethod
    def around(cls, values: Sequence[float], least_step: float = 0.001) -> "Axis":
        """An axis that covers `values` in at most six steps, with ticks at round numbers."""
        rough = max((max(values) - min(values)) / 5, least_step)
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10, 20) if unit * factor >= rough)
        first = math.floor(min(values) / step)
        last = max(first + 1, math.ceil(max(values) / step))
        return cls(first * step, last * step, [round(n * step, 9) for n in range(first, last + 1)])

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Chart:
    title: str
    measure: str
    series: dict[str, list[float]]  # "train" and "val", from epoch 1
    best_epoch: int
    epochs: Axis
    values: Axis

    def x(self, epoch: float) -> float:
        return round(WIDTH * self.epochs.share(epoch), 1)

    def y(self, value: float) -> float:
        return round(HEIGHT * (1 - self.values.share(value)), 1)

    def points(self, name: str) -> str:
        return " ".join(f"{self.x(epoch)},{self.y(value)}" for epoch, value in enumerate(self.series[name], 1))


def learning_curves(models: Mapping[str, Path]) -> list[Chart]:
    """Each model's loss, and the metric that selected its best epoch. Charts of one measure share a vertical scale."""
    found = []
    for title, folder in models.items():
        history = read_lines(folder / "history.csv")
        best_epoch = json.loads((folder / "model.json").read_bytes())["training"]["best_epoch"]
        for key, measure in ({"loss": "loss"} | {name: metric.title for name, metric in BUILT_IN.items()}).items():
            columns = {split: f"{split}_{key}" for split in ("train", "val") if f"{split}_{key}" in history[0]}
            if series := {split: [float(line[column]) for line in history] for split, column in columns.items()}:
                found.append((title, measure, series, best_epoch))
    values: dict[str, list[float]] = {}
    for _, measure, series, _ in found:
        values.setdefault(measure, []).extend(value for own in series.values() for value in own)
    return [
        Chart(title, measure, series, best, Axis.around([0, len(series["val"])], 1), Axis.around(values[measure]))
        for title, measure, series, best in found
    ]
