"""The PIM feed: a CSV export, and the shop database that it updates."""

import csv
import io
import random
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from feeds.values import day_in_2026, decimal, phrase

Row = dict[str, Any]


@dataclass
class PimRow:
    values: Row
    fault: tuple[str, str] | None = None  # the column to spoil, and its text

    def line(self) -> bytes:
        out = io.StringIO()
        spelt = self.values | dict([self.fault] if self.fault else [])
        csv.DictWriter(out, Pim.COLUMNS).writerow(spelt)
        return out.getvalue().encode()


@dataclass
class Pim:
    """Product content: 22 CSV columns, 55% of rows for inactive items, 4% invalid.

    Rows are shuffled, so an item's locales and dated versions lie far apart and in any order.
    """

    size: int
    seed: int
    rows: list[PimRow] = field(default_factory=list)
    inactive: dict[str, bool] = field(default_factory=dict)  # the items that the target holds

    SIZE = 200_000
    TEXT_SPECS = ("brand", "material", "finish", "thread", "origin", "upc", "mpn", "category")
    DECIMAL_SPECS = ("weight_kg", "length_mm", "width_mm", "height_mm")
    INTEGER_SPECS = ("pack_quantity", "warranty_months")
    SPECS = TEXT_SPECS + DECIMAL_SPECS + INTEGER_SPECS
    COPY = ("name", "short_description", "marketing_copy", "seo_title")
    COLUMNS = ("pim_id", "locale", "effective_date", "sku", *SPECS, *COPY)
    LAUNCH = date(2027, 3, 1)
    FAULTS = (
        ("weight_kg", "heavy"),
        ("pack_quantity", "2.5"),
        ("effective_date", "2026-02-30"),
        ("locale", "xx-ZZ"),
        ("name", ""),
    )

    def __post_init__(self) -> None:
        rng = random.Random(self.seed)
        active_rows, invalid_rows = self.size * 45 // 100, self.size * 4 // 100
        unknown_rows = invalid_rows // 8
        plain: list[PimRow] = []
        while len(self.rows) < active_rows - unknown_rows:
            plain += self.add_item(rng, active_rows - unknown_rows, inactive=False)
        for n, row in enumerate(rng.sample(plain, invalid_rows - unknown_rows)):
            row.fault = self.FAULTS[n % len(self.FAULTS)]
        for n in range(unknown_rows):
            self.rows.append(self.row(rng, f"X{n:07}", "en-US", day_in_2026(rng)))
        while len(self.rows) < self.size:
            self.add_item(rng, self.size, inactive=True)
        rng.shuffle(self.rows)

    def add_item(self, rng: random.Random, limit: int, inactive: bool) -> list[PimRow]:
        """Adds one item's rows, and returns them if the item has no dated versions."""
        pim_id = f"{len(self.inactive) + 1:08}"
        self.inactive[pim_id] = inactive
        current, kind = day_in_2026(rng), rng.random()
        versions = [
            (locale, current) for locale in ("en-US", "fr-CA", "es-MX")[: rng.randint(1, 3)]
        ]
        if kind < 0.05:
            versions.append(("en-US", self.LAUNCH))
        elif kind < 0.10:
            versions.append(("en-US", current - timedelta(400)))
        rows = [self.row(rng, pim_id, *version) for version in versions[: limit - len(self.rows)]]
        self.rows += rows
        return rows if kind >= 0.10 else []

    def row(self, rng: random.Random, pim_id: str, locale: str, effective: date) -> PimRow:
        values: Row = {"pim_id": pim_id, "locale": locale, "effective_date": effective}
        values["sku"] = f"CP-{pim_id}"
        values |= {name: phrase(rng, 1) for name in self.TEXT_SPECS}
        values["upc"] = f"{rng.randrange(10**11):012}"
        values |= {name: decimal(rng, 900, 2) for name in self.DECIMAL_SPECS}
        values |= {name: rng.randint(1, 60) for name in self.INTEGER_SPECS}
        values |= {name: f"{locale} {phrase(rng, 4)}" for name in self.COPY}
        values["marketing_copy"] = f'{phrase(rng, 12)}, "{phrase(rng, 2)}"\n{phrase(rng, 20)}'
        return PimRow(values)

    def write(self, folder: Path) -> None:
        write_export(folder, (row.line() for row in self.rows), self.inactive.items())

    def copy_rows(self, as_of: date) -> int:
        """One for each locale that is due, of each active item whose en-US rows are sound."""
        blocked = {
            r.values["pim_id"] for r in self.rows if r.fault and r.values["locale"] == "en-US"
        }
        open_items = {key for key, inactive in self.inactive.items() if not inactive} - blocked
        due = (r.values for r in self.rows if not r.fault and r.values["effective_date"] <= as_of)
        return len({(v["pim_id"], v["locale"]) for v in due if v["pim_id"] in open_items})


def write_export(folder: Path, lines: Iterable[bytes], items: Iterable[tuple[str, bool]]) -> None:
    """Writes products.csv, and shop.db as the target stands before the first sync."""
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "products.csv", "wb") as out:
        out.write(",".join(Pim.COLUMNS).encode() + b"\r\n")
        out.writelines(lines)
    specs = [f"{name} TEXT" for name in Pim.TEXT_SPECS]
    specs += [f"{name} NUMERIC" for name in Pim.DECIMAL_SPECS + Pim.INTEGER_SPECS]
    with closing(sqlite3.connect(folder / "shop.db")) as db:
        db.execute(
            "CREATE TABLE items (pim_id TEXT PRIMARY KEY, is_inactive INTEGER NOT NULL, "
            f"buyer_note TEXT DEFAULT 'kept', {', '.join(specs)})"
        )
        db.execute(
            "CREATE TABLE item_copy (pim_id TEXT REFERENCES items, locale TEXT, "
            f"{' TEXT, '.join(Pim.COPY)} TEXT, PRIMARY KEY (pim_id, locale))"
        )
        db.executemany("INSERT INTO items (pim_id, is_inactive) VALUES (?, ?)", items)
        db.commit()
