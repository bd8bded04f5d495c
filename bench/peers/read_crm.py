"""Streams and validates the CRM export. ijson reads JSON numbers as exact decimals."""

import re
from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import ijson

COLUMNS = {
    "id": "text",
    "name": "text",
    "stage": "text",
    "amount": "decimal(18,2)",
    "close_date": "date",
    "notes": "text",
}
AMOUNT = re.compile(r"-?(\d{1,16}|\d{1,3}(,\d{3}){1,4})(\.\d{1,2})?").fullmatch
LEGACY_DATE = re.compile(r"(\d\d)/(\d\d)/(\d{4})").fullmatch


def records(folder: str) -> Iterator[dict[str, Any]]:
    with open(Path(folder, "opportunities.json"), "rb") as file:
        yield from ijson.items(file, "item")


def convert(r: dict[str, Any]) -> tuple[Any, ...]:
    """One row in COLUMNS order, or ValueError with the reason."""
    amount, closes = str(r.get("amount")), str(r.get("closeDate"))
    if not r.get("id"):
        raise ValueError("id is missing")
    if not AMOUNT(amount):
        raise ValueError(f"amount {amount!r} is not a number")
    try:
        m = LEGACY_DATE(closes)
        day = date(int(m[3]), int(m[2]), int(m[1])) if m else datetime.fromisoformat(closes).date()
    except ValueError:
        raise ValueError(f"closeDate {closes!r} is not a date") from None
    return (
        r["id"],
        r.get("name"),
        r.get("stage"),
        Decimal(amount.replace(",", "")),
        day,
        r.get("notes") or None,
    )
