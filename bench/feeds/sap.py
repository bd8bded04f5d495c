"""The SAP feed: pages of a SOAP service's answers."""

import random
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from feeds.values import WORDS, day_in_2026, decimal, phrase

Row = dict[str, Any]
PAGE = 5000
ATTRIBUTES = 113


class Sap:
    """Product master data: 120 XML fields, pages of 5,000, 3% without a unit of measure.

    Night 2 changes 2%, drops 1%, adds 0.5%, breaks some good records and mends some bad ones.
    """

    SIZE = 45_000

    def __init__(self, size: int, seed: int) -> None:
        self.size, self.seed = size, seed
        rng = random.Random(seed)
        self.pool = [f"{rng.choice(WORDS)}-{rng.randrange(10**5):05}" for _ in range(20_000)]
        order = iter(rng.sample(range(size), size))

        def take(share: float) -> set[int]:
            return {next(order) for _ in range(round(size * share))}

        self.mended, self.always_bad = take(0.003), take(0.027)
        self.changed, self.dropped, self.broken = take(0.02), take(0.01), take(0.002)

    def listed(self, night: int) -> list[int]:
        end = self.size + (self.size // 200 if night > 1 else 0)
        return [i for i in range(end) if night != 2 or i not in self.dropped]

    def is_bad(self, i: int, night: int) -> bool:
        return i in self.always_bad or i in (self.mended if night == 1 else self.broken)

    @staticmethod
    def key(i: int) -> str:
        return f"{100_000 + i * 7:018}"

    def product(self, i: int, night: int) -> Row:
        edited = night > 1 and (i in self.changed or i in self.broken)
        rng = random.Random(f"{self.seed}:{i}:{edited}")
        row: Row = {
            "material_number": self.key(i),
            "description": phrase(rng, 4),
            "unit_of_measure": rng.choice(["EA", "KG", "M", "L", "BOX"]),
            "gross_weight": decimal(rng, 500, 3),
            "price": decimal(rng, 10_000, 2),
            "valid_from": day_in_2026(rng),
            "hazardous": rng.random() < 0.1,
        }
        values = rng.choices(self.pool, k=ATTRIBUTES)
        row.update((f"attribute_{n:03}", value) for n, value in enumerate(values, 1))
        return row

    def element(self, i: int, night: int) -> str:
        p = self.product(i, night)
        unit = f"<UnitOfMeasure>{p['unit_of_measure']}</UnitOfMeasure>"
        if self.is_bad(i, night):
            unit = ("", "<UnitOfMeasure/>", '<UnitOfMeasure xsi:nil="true"/>')[i % 3]
        attributes = "".join(
            f"<Attribute{name[-3:]}>{escape(value)}</Attribute{name[-3:]}>"
            for name, value in list(p.items())[7:]
        )
        return (
            f"<Product><MaterialNumber>{p['material_number']}</MaterialNumber>"
            f"<Description>{escape(p['description'])}</Description>{unit}"
            f"<GrossWeight>{p['gross_weight']}</GrossWeight><Price>{p['price']}</Price>"
            f"<ValidFrom>{p['valid_from']:%Y%m%d}</ValidFrom>"
            f"<Hazardous>{str(p['hazardous']).lower()}</Hazardous>{attributes}</Product>\n"
        )

    def write(self, folder: Path, night: int) -> None:
        listed = self.listed(night)
        write_pages(folder, (self.element(i, night).encode() for i in listed), len(listed))

    def rows_after(self, night: int) -> int:
        """Products are deactivated and never deleted, so each that was ever valid has a row."""
        nights = range(1, night + 1)
        return len({i for n in nights for i in self.listed(n) if not self.is_bad(i, n)})


def envelope(products: bytes, total: int) -> bytes:
    return (
        b'<?xml version="1.0" encoding="UTF-8"?>\n'
        b'<soap-env:Envelope xmlns:soap-env="http://schemas.xmlsoap.org/soap/envelope/" '
        b'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><soap-env:Body>'
        b'<n0:GetProductsResponse xmlns:n0="urn:example:products">'
        b"<Products>\n%b</Products><TotalCount>%d</TotalCount>"
        b"</n0:GetProductsResponse></soap-env:Body></soap-env:Envelope>"
    ) % (products, total)


def write_pages(folder: Path, products: Iterable[bytes], total: int) -> None:
    """Writes page-1.xml and onward."""
    folder.mkdir(parents=True, exist_ok=True)
    rest = iter(products)
    for page, _ in enumerate(range(0, total, PAGE), 1):
        (folder / f"page-{page}.xml").write_bytes(envelope(b"".join(islice(rest, PAGE)), total))
