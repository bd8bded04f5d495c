"""Markdown tables, printed a row at a time so that a long benchmark shows its progress."""


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*("---" for _ in titles))


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def seconds(value: float) -> str:
    return f"{value:.2f} s"


def megabytes(value: float) -> str:
    return f"{value:,.0f} MB"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"
