"""Random values that the feeds share."""

import random
from datetime import date, timedelta
from decimal import Decimal

WORDS = (
    "valve bracket gasket flange rotor sleeve piston filter clamp sensor hose bearing spring "
    "washer nozzle shaft Größe écrou añil Ø12 R&D <5mm stainless brass zinc coated sealed"
).split()


def phrase(rng: random.Random, words: int) -> str:
    return " ".join(rng.choices(WORDS, k=words))


def decimal(rng: random.Random, below: int, places: int) -> Decimal:
    return Decimal(rng.randrange(1, below * 10**places)).scaleb(-places)


def day_in_2026(rng: random.Random) -> date:
    return date(2026, 1, 1) + timedelta(rng.randrange(360))
