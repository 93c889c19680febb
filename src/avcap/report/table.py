"""The results table in Markdown, with its rows grouped by kind of fusion as in the papers."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from avcap.core.atomic import write_text
from avcap.report.markdown import markdown_table
from avcap.report.outline import Outline
from avcap.report.results import (
    COVERAGE_COLUMNS,
    Results,
    attention_on_sound,
    coverage_notes,
    coverage_rows,
    number,
)


def write_table(
    path: Path, outline: Outline, scores_file: Path, selection_file: Path, attention: Mapping[str, Path]
) -> None:
    results, selection = Results(outline, scores_file, outline.split), json.loads(selection_file.read_bytes())
    sections = [
        f"# {outline.title}",
        *_decodings(results),
        "## Clips",
        markdown_table(["split", *COVERAGE_COLUMNS.values()], coverage_rows(selection), text_columns=1),
        *coverage_notes(selection),
        *attention_on_sound(outline, attention),
        f"## {results.title}",
        *results.notes(),
        _main_table(results),
    ]
    write_text(path, "\n\n".join(sections) + "\n")


def _main_table(results: Results) -> str:
    published = results.published()
    rows = [
        [
            row.group,
            row.label,
            *(number(line[metric]) for metric, line in row.lines.items()),
            *(column.figures.get(row.system, "") for column in published),
        ]
        for row in results.rows()
    ]
    header = ["integration", "system", *results.metrics.values(), *(column.heading for column in published)]
    return markdown_table(header, rows, text_columns=2)


def _decodings(results: Results) -> Iterator[str]:
    rows = [
        [label, line["decoding"], *(number(line[metric]) for metric in results.metrics)]
        for label, line in results.late_decodings()
    ]
    if rows:
        yield "## Each decoding of the late rows"
        yield markdown_table(["system", "decoding", *results.metrics.values()], rows, text_columns=2)
