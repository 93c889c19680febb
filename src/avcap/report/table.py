"""The results table in Markdown, with its rows grouped by kind of fusion as in the papers."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from avcap.core.atomic import write_text
from avcap.report.markdown import markdown_table
from avcap.report.outline import Outline
from avcap.report.results import (
    COVERAGE_COLUMNS,
    PublishedColumn,
    Results,
    attention_on_sound,
    coverage_notes,
    coverage_rows,
    mean_and_deviation,
)


def write_table(
    path: Path, outline: Outline, summaries: Sequence[Path], selection_file: Path, attention: Mapping[str, Path]
) -> None:
    """`summaries` are the experiment's own, and then those of the outline's other data sets."""
    results, selection = Results(outline, summaries[0], outline.split), json.loads(selection_file.read_bytes())
    sections = [
        f"# {outline.title}",
        *_decodings(results),
        "## Clips",
        markdown_table(["split", *COVERAGE_COLUMNS.values()], coverage_rows(selection), text_columns=1),
        *coverage_notes(selection),
        *attention_on_sound(outline, attention),
        f"## {results.title}",
        *results.notes(),
        _main_table(results, results.published()),
    ]
    for name, summary in zip(outline.other_datasets, summaries[1:], strict=True):
        other = results.elsewhere(summary)
        sections += [f"## {other.title} of {name}", *other.metric_notes(), _main_table(other, [])]
    write_text(path, "\n\n".join(sections) + "\n")


def _main_table(results: Results, published: Sequence[PublishedColumn]) -> str:
    rows = [
        [
            row.group,
            row.label,
            *(mean_and_deviation(line, metric) for metric, line in row.lines.items()),
            *(column.figures.get(row.system, "") for column in published),
        ]
        for row in results.rows()
    ]
    header = ["integration", "system", *results.metrics.values(), *(column.heading for column in published)]
    return markdown_table(header, rows, text_columns=2)


def _decodings(results: Results) -> Iterator[str]:
    rows = [
        [label, line["decoding"], *(mean_and_deviation(line, metric) for metric in results.metrics)]
        for label, line in results.late_decodings()
    ]
    if rows:
        yield "## Each decoding of the late rows"
        yield markdown_table(["system", "decoding", *results.metrics.values()], rows, text_columns=2)
