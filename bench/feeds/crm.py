"""The CRM feed: one large JSON file."""

import json
import random
from collections.abc import Iterable, Iterator
from pathlib import Path

from feeds.values import day_in_2026, decimal, phrase


class Crm:
    """Opportunities in one JSON array: two spellings of amounts and dates, three kinds of no note.

    Record 12,000 is bad, and so is one in 200 of the others.
    """

    SIZE = 500_000
    BAD = (
        ("amount", '"N/A"'),
        ("amount", '"1.234,50"'),
        ("amount", '"12,34"'),
        ("closeDate", '"31/02/2026"'),
        ("closeDate", '"12/25/2026"'),
        ("closeDate", "null"),
    )

    def __init__(self, size: int, seed: int) -> None:
        self.size, self.seed = size, seed

    def records(self) -> Iterator[tuple[bytes, bool]]:
        """Each record's JSON text, and whether it is valid."""
        rng = random.Random(self.seed)
        for n in range(1, self.size + 1):
            amount = decimal(rng, 10**15 if n % 1000 == 1 else 10**6, 2)
            closes, note_kind = day_in_2026(rng), rng.random()
            note = f'{phrase(rng, 6)}, said "{phrase(rng, 1)}"\n{phrase(rng, 8)}'
            iso = (f"{closes}T23:30:00.000-05:00", f"{closes}T00:15:00+09:00", f"{closes}")
            text = {
                "id": json.dumps(f"OPP-{n:08}"),
                "name": json.dumps(phrase(rng, 3), ensure_ascii=False),
                "stage": json.dumps(rng.choice(["Prospecting", "Negotiation", "Closed Won"])),
                "amount": f'"{amount:,}"' if rng.random() < 0.4 else f"{amount}",
                "closeDate": f'"{closes:%d/%m/%Y}"'
                if rng.random() < 0.15
                else f'"{rng.choice(iso)}"',
            }
            if note_kind < 0.32:
                text["notes"] = '""' if note_kind < 0.30 else "null"
            elif note_kind >= 0.52:
                text["notes"] = json.dumps(note)
            bad = n == 12_000 or rng.random() < 0.005
            text |= dict([rng.choice(self.BAD)] if bad else [])
            members = ", ".join(f'"{k}": {v}' for k, v in text.items())
            yield f"{{{members}}}".encode(), not bad


def write_array(folder: Path, records: Iterable[bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "opportunities.json", "wb") as out:
        out.writelines((b",\n" if n else b"[\n") + record for n, record in enumerate(records))
        out.write(b"\n]\n")
