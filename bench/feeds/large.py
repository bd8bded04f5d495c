"""Feeds of any size, written at about the speed of the disk.

A block of ordinary records is rendered once and repeated, with the block's number in every key.
A block is some ten megabytes or more, so that a compressor gains little from the repeats.
"""

import random
from array import array
from collections.abc import Iterator, Mapping
from datetime import date
from pathlib import Path

from feeds.crm import Crm, write_array
from feeds.pim import Pim, write_export
from feeds.sap import Sap, write_pages

BLOCK_SIZES = {"sap": 4_500, "crm": 50_000, "pim": 20_000}
MARK = b"\0"  # stands for the block's number
DIGITS = 4


class Block:
    """Records in key order, and the rows that they leave in the target."""

    def __init__(self, kind: str, size: int, seed: int, as_of: date) -> None:
        self.kind, self.seed = kind, seed
        self.items: Mapping[str, bool] = {}
        if kind == "sap":
            sap = Sap(size, seed)
            texts = (sap.element(i, 1).encode() for i in range(size))
            tag = b"<MaterialNumber>"
            self.records = [text.replace(tag + b"0" * DIGITS, tag + MARK) for text in texts]
            self.rows = sap.rows_after(1)
        elif kind == "crm":
            records = list(Crm(size, seed).records())
            self.records = [text.replace(b"OPP-000", b"OPP-" + MARK) for text, _ in records]
            self.rows = sum(valid for _, valid in records)
        else:
            pim = Pim(size, seed)
            self.records = sorted(MARK + row.line() for row in pim.rows)
            self.items, self.rows = pim.inactive, pim.copy_rows(as_of)

    def repeated(self, times: int, shuffled: bool = False) -> Iterator[bytes]:
        size = len(self.records)
        numbers = [b"%0*d" % (DIGITS, block) for block in range(times)]
        order = array("I", range(size * times))
        if shuffled:
            random.Random(self.seed).shuffle(order)
        return (self.records[n % size].replace(MARK, numbers[n // size]) for n in order)

    def write(self, folder: Path, times: int, shuffled: bool) -> None:
        records = self.repeated(times, shuffled)
        if self.kind == "sap":
            write_pages(folder, records, len(self.records) * times)
        elif self.kind == "crm":
            write_array(folder, records)
        else:
            items = (
                (f"{block:0{DIGITS}}{key}", inactive)
                for block in range(times)
                for key, inactive in self.items.items()
            )
            write_export(folder, records, items)


def blocks_for(kind: str, size: int, seed: int, as_of: date) -> tuple[Block, int]:
    """A block, and how often to repeat it for about `size` records."""
    times = -(-size // BLOCK_SIZES[kind])
    return Block(kind, size // times, seed, as_of), times


def write_sap_night(folder: Path, block: Block, times: int, night: int) -> None:
    """Each night after the first changes the descriptions of another 2% of the products."""

    def revised(n: int, product: bytes) -> bytes:
        changed_on = n % 50 + 2
        if changed_on > night:
            return product
        return product.replace(b"<Description>", b"<Description>rev %d " % changed_on)

    products = (revised(n, product) for n, product in enumerate(block.repeated(times)))
    write_pages(folder, products, len(block.records) * times)
