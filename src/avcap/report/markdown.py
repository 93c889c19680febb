"""Markdown tables with padded columns, so that they also read well in a terminal."""

from collections.abc import Sequence


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int) -> str:
    """The first `text_columns` columns are aligned left. The others hold numbers, and are aligned right."""
    cells = [[cell.replace("|", r"\|") for cell in row] for row in [header, *rows]]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * (width - 1) + ("-" if i < text_columns else ":") for i, width in enumerate(widths)])
    aligned = (
        [(cell.ljust if i < text_columns else cell.rjust)(widths[i]) for i, cell in enumerate(row)] for row in cells
    )
    return "\n".join(f"| {' | '.join(row)} |" for row in aligned)
