"""Streams and validates the PIM export."""

import csv
from collections.abc import Callable, Iterator
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

COLUMNS = (
    {"pim_id": "text", "locale": "text", "effective_date": "date"}
    | dict.fromkeys("sku brand material finish thread origin upc mpn category".split(), "text")
    | dict.fromkeys("weight_kg length_mm width_mm height_mm".split(), "decimal(18,2)")
    | dict.fromkeys("pack_quantity warranty_months".split(), "bigint")
    | dict.fromkeys("name short_description marketing_copy seo_title".split(), "text")
)
KEY = ["pim_id", "locale", "effective_date"]
PARSERS: dict[str, Callable[[str], object]] = {
    "date": date.fromisoformat,
    "decimal(18,2)": Decimal,
    "bigint": int,
}
TYPED = [(name, PARSERS[kind]) for name, kind in COLUMNS.items() if kind != "text"]


def records(folder: str) -> Iterator[dict[str, str]]:
    with open(Path(folder, "products.csv"), newline="", encoding="utf-8") as file:
        yield from csv.DictReader(file)


def convert(record: dict[str, str]) -> tuple[Any, ...]:
    """One row in COLUMNS order, or ValueError with the reason."""
    r: dict[str, Any] = dict(record)
    if r["locale"] not in ("en-US", "fr-CA", "es-MX"):
        raise ValueError(f"locale {r['locale']!r} is unknown")
    if not r["name"]:
        raise ValueError("name is missing")
    for name, parse in TYPED:
        try:
            r[name] = parse(r[name])
        except (ArithmeticError, TypeError, ValueError):
            raise ValueError(f"{name} {r[name]!r} is not a {COLUMNS[name]}") from None
    return tuple(map(r.get, COLUMNS))
