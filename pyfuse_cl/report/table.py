"""Plain-text tables."""

from collections.abc import Sequence


def format_table(heading: Sequence[str], rows: Sequence[Sequence[str]], labels: int = 1) -> str:
    """Align the first `labels` columns to the left, and the rest to the right."""
    lines = [heading, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if position < labels else cell.rjust(width)
            for position, (cell, width) in enumerate(zip(line, widths, strict=True))
        ).rstrip()
        for line in lines
    )
