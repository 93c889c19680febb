"""The workflow's scoring stage, which writes each run's scores, their means over seeds, and the paired tests."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from avcap.core.atomic import atomic_path
from avcap.embedding_metrics.resources import gather_resources
from avcap.formats.spreadsheet import write_csv
from avcap.formats.system_outputs import SystemOutput
from avcap.metrics.evaluate import Evaluation, Evaluator, compare
from avcap.metrics.seeds import mean_over_seeds, spread
from avcap.metrics.settings import ScoreSettings
from avcap.settings.hardware import Hardware
from avcap.stages.coverage import read_selection

COMPARISON_COLUMNS = ["split", "system", "decoding", "baseline", "baseline_decoding", "metric", "difference", "p_value"]


def score_all(
    decodings: Sequence[tuple[str, str, str, Sequence[str]]],
    selection: Path,
    settings: ScoreSettings,
    scores: Path,
    hardware: Hardware | None = None,
    features: Sequence[Path] = (),
) -> list[Evaluation]:
    """Score each (system, decoding, split, files), and write a line for each."""
    references = read_selection(selection)
    splits = {split for _, _, split, _ in decodings}
    clips = [clip for split in splits for clip in references[split]]
    resources = gather_resources(settings.metrics, clips, hardware or Hardware(), features)
    evaluators = {split: Evaluator(references[split], split, settings, resources) for split in splits}
    evaluations: list[Evaluation] = []
    for system, decoding, split, files in decodings:
        captions = SystemOutput([Path(file) for file in files]).first_captions(references[split])
        if captions or split == "test":  # an outside system may lack the validation clips
            evaluations.append(evaluators[split].evaluate(captions, system, decoding))
    rows = [evaluation.as_dict() for evaluation in evaluations]
    write_csv(scores, list(rows[0]), rows)
    return evaluations


def summarise(
    runs: Sequence[Evaluation],
    rows: Mapping[str, str],
    settings: ScoreSettings,
    summary: Path,
    comparisons: Path,
    samples: Path,
) -> None:
    """Average the seeds of each row of the table, and test every two rows of a split. `rows` gives each run's row."""
    by_row: dict[tuple[str, str, str], list[Evaluation]] = {}
    for run in runs:
        by_row.setdefault((rows[run.system], run.decoding, run.split), []).append(run)
    evaluations = [mean_over_seeds(seeds, row, settings) for (row, _, _), seeds in by_row.items()]
    lines = [mean.as_dict() | spread(seeds) for mean, seeds in zip(evaluations, by_row.values(), strict=True)]
    write_csv(summary, list(lines[0]), lines)
    arrays: dict[str, Any] = {
        "/".join([own.system, own.decoding, own.split, metric]): draws
        for own in evaluations
        for metric, draws in own.resampled.items()
    }
    with atomic_path(samples) as temporary, temporary.open("wb") as file:
        np.savez(file, **arrays)
    tests = (
        dict(zip(COMPARISON_COLUMNS, (b.split, b.system, b.decoding, a.system, a.decoding, metric, *test), strict=True))
        for a, b in combinations(evaluations, 2)
        if a.split == b.split
        for metric, test in compare(b, a).items()
    )
    write_csv(comparisons, COMPARISON_COLUMNS, tests)
