"""The workflow's scoring stage, which writes scores.csv and comparisons.csv."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

from avcap.embedding_metrics.resources import gather_resources
from avcap.formats.spreadsheet import write_csv
from avcap.formats.system_outputs import SystemOutput
from avcap.metrics.evaluate import Evaluation, Evaluator, compare
from avcap.metrics.settings import ScoreSettings
from avcap.settings.hardware import Hardware
from avcap.stages.coverage import read_selection

COMPARISON_COLUMNS = ["split", "system", "decoding", "baseline", "baseline_decoding", "metric", "difference", "p_value"]


def score_all(
    decodings: Sequence[tuple[str, str, str, Sequence[str]]],
    selection: Path,
    settings: ScoreSettings,
    scores: Path,
    comparisons: Path,
    hardware: Hardware | None = None,
    features: Sequence[Path] = (),
) -> None:
    """Score each (system, decoding, split, files), and run the paired test on every two of the same split."""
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
    tests = (
        dict(zip(COMPARISON_COLUMNS, (b.split, b.system, b.decoding, a.system, a.decoding, metric, *test), strict=True))
        for a, b in combinations(evaluations, 2)
        if a.split == b.split
        for metric, test in compare(b, a).items()
    )
    write_csv(comparisons, COMPARISON_COLUMNS, tests)
