"""Streams and validates SAP pages. No peer does this part, so the user writes it."""

from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

from lxml import etree

ATTRIBUTES = [f"Attribute{n:03}" for n in range(1, 114)]
COLUMNS = {
    "material_number": "text",
    "description": "text",
    "unit_of_measure": "text",
    "gross_weight": "decimal(18,3)",
    "price": "decimal(18,2)",
    "valid_from": "date",
    "hazardous": "boolean",
} | {f"attribute_{tag[-3:]}": "text" for tag in ATTRIBUTES}
BOOLEANS = {"true": True, "false": False}


def pages(folder: str) -> list[Path]:
    return sorted(Path(folder).glob("page-*.xml"), key=lambda path: int(path.stem[5:]))


def products(page: Path) -> Iterator[etree._Element]:
    for _, element in etree.iterparse(page, tag="Product", resolve_entities=False):
        yield element
        element.clear()


def convert(element: etree._Element) -> tuple[Any, ...]:
    """One row in COLUMNS order, or ValueError with the reason."""
    f = {child.tag: child.text for child in element}
    for tag in ("MaterialNumber", "UnitOfMeasure"):
        if not f.get(tag):
            raise ValueError(f"{tag} is missing")
    try:
        typed = (
            Decimal(f["GrossWeight"]),
            Decimal(f["Price"]),
            date.fromisoformat(f["ValidFrom"]),
            BOOLEANS[f["Hazardous"]],
        )
    except (ArithmeticError, KeyError, TypeError) as error:
        raise ValueError(repr(error)) from None
    return (
        f["MaterialNumber"],
        f.get("Description"),
        f["UnitOfMeasure"],
        *typed,
        *map(f.get, ATTRIBUTES),
    )
