"""The output of `avcap score`, as a table or as JSON Lines. The first system is the baseline of the paired tests."""

import json
from collections.abc import Iterator, Sequence

from avcap.metrics.evaluate import Evaluation, compare


def json_lines(evaluations: Sequence[Evaluation]) -> Iterator[str]:
    baseline, *others = evaluations
    yield json.dumps(baseline.as_dict())
    for evaluation in others:
        tests = {f"{name}_p": test.p_value for name, test in compare(evaluation, baseline).items()}
        yield json.dumps(evaluation.as_dict() | {"baseline": baseline.system} | tests)


def table_lines(evaluations: Sequence[Evaluation]) -> Iterator[str]:
    baseline = evaluations[0]
    rows = [["system", *baseline.scores]]
    for evaluation in evaluations:
        rows.append([evaluation.system, *(_cell(evaluation, name) for name in evaluation.scores)])
        if evaluation is not baseline and (tests := compare(evaluation, baseline)):
            cells = {name: f"{test.difference:+.4f} p={test.p_value:.3f}" for name, test in tests.items()}
            rows.append(["  against the first", *(cells.get(name, "") for name in evaluation.scores)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
    yield ""
    for evaluation in evaluations:
        if evaluation.empty_captions:
            yield f"{evaluation.system}: empty captions, which score 0: {evaluation.empty_captions}."
    if baseline.note:
        yield baseline.note
    yield baseline.signature


def _cell(evaluation: Evaluation, metric: str) -> str:
    score = evaluation.scores[metric]
    if score is None:
        return "undefined"
    if metric not in evaluation.intervals:
        return f"{score:.4f}"
    low, high = evaluation.intervals[metric]
    return f"{score:.4f} [{low:.3f}, {high:.3f}]"
