"""Print results as Markdown tables."""

from collections.abc import Iterable, Sequence


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Each row appears as soon as `rows` yields it."""
    _print_row(headings)
    _print_row(["---"] * len(headings))
    for row in rows:
        _print_row(row)
    print()


def _print_row(cells: Sequence[object]) -> None:
    print(f"| {' | '.join('-' if cell is None else str(cell) for cell in cells)} |", flush=True)
