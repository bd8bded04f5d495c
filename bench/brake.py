"""How often the brake holds a sound night and catches a bad one, over a simulated year."""

import json
import os
import random
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path

import changes
import table
from feeds.year import FEEDS, Feed, Items, World
from trial import BINARY, PEAK_MB, scaled

ITEMS = 5_000
NIGHTS = 365
FIRST_NIGHT = date(2027, 1, 1)
PLANTED_EVERY = 11  # nights, so that every weekday and day of the month has its turn
HELD = 1_000_000

Edit = Callable[[dict[str, str]], str]
Fault = Callable[[Items, random.Random], Items]


def edited(items: Items, share: float, chooser: random.Random, **edits: Edit) -> Items:
    """A share of the items, with each of these fields computed anew from the item."""
    chosen = set(chooser.sample(sorted(items), round(len(items) * share)))
    return {
        key: item | {name: edit(item) for name, edit in edits.items()} if key in chosen else item
        for key, item in items.items()
    }


def emptied(share: float) -> Fault:
    return lambda items, chooser: edited(items, share, chooser, price=lambda _: "")


def in_cents(items: Items, chooser: random.Random) -> Items:
    return edited(items, 1, chooser, price=lambda item: item["price"].replace(".", ""))


def swapped(items: Items, chooser: random.Random) -> Items:
    return edited(items, 1, chooser, name=lambda it: it["group"], group=lambda it: it["name"])


def misread(items: Items, chooser: random.Random) -> Items:
    return edited(items, 1, chooser, name=lambda it: it["name"].encode().decode("latin-1"))


def without_zeros(items: Items, _: random.Random) -> Items:
    return {key.lstrip("0"): item for key, item in items.items()}


FAULTS: dict[str, Fault] = {
    "Every price empty": emptied(1),
    "30% of the prices empty": emptied(0.3),
    "10% of the prices empty": emptied(0.1),
    "Prices in cents": in_cents,
    "Two columns swapped": swapped,
    "Accents misread, in 30% of the names": misread,
    "Keys without their zeros": without_zeros,
}


class Year:
    """One feed's job, run night by night by someone who approves each sound night that is held."""

    def __init__(self, folder: Path, feed: Feed, size: int, seed: int) -> None:
        self.folder, self.feed = folder, feed
        self.world = World(feed, size, random.Random(seed))
        self.chooser = random.Random(seed)
        self.held: Counter[str] = Counter()
        self.nights: Counter[str] = Counter()
        self.caught: Counter[str] = Counter()
        self.planted = 0
        (folder / "job.toml").write_text(feed.job)

    def bydawn(self, *arguments: str) -> bool:
        """Runs a command to its end, and says whether the brake held anything."""
        run = subprocess.run(
            [BINARY, arguments[0], "job.toml", "--json", *arguments[1:]],
            cwd=self.folder,
            env=os.environ | {"BYDAWN_STATE": "", "BYDAWN_PARTS": ""},
            capture_output=True,
            text=True,
            check=False,
        )
        if run.returncode not in (0, changes.ALERT):
            raise SystemExit(f"{arguments} exited {run.returncode}:\n{run.stderr[-2000:]}")
        return any(alert["kind"] == "changes_blocked" for alert in json.loads(run.stdout)["alerts"])

    def publish(self, items: Items) -> None:
        path = self.folder / self.feed.file
        path.write_text(self.feed.write(items), encoding="utf-8")
        os.utime(path, (0, 0))  # or a run that deactivates would wait for the upload to end

    def night(self, number: int) -> None:
        day = FIRST_NIGHT + timedelta(number)
        kind = self.world.advance(day)
        if number % PLANTED_EVERY == PLANTED_EVERY - 1:
            # A plan judges as a run does, and leaves the year as it was.
            self.planted += 1
            for name, fault in FAULTS.items():
                self.publish(fault(self.world.items, self.chooser))
                self.caught[name] += self.bydawn("plan", "--as-of", str(day))
        self.publish(self.world.items)
        self.nights[kind] += 1
        if self.bydawn("run", "--as-of", str(day)):
            self.held[kind] += 1
            self.bydawn("approve", "--yes")


def simulate(scale: float, seed: int) -> None:
    years = []
    for feed in FEEDS:
        with tempfile.TemporaryDirectory() as folder:
            years.append(Year(Path(folder), feed, scaled(ITEMS, scale), seed))
            for number in range(NIGHTS):
                years[-1].night(number)
    names = [feed.name for feed in FEEDS]
    table.header("Sound nights that were held", *names)
    for kind in dict.fromkeys(kind for year in years for kind in year.nights):
        counts = ((year.held[kind], year.nights[kind]) for year in years)
        table.row(kind, *(f"{held} of {nights}" if nights else "" for held, nights in counts))
    table.header("Bad nights that were caught", *names)
    for name in FAULTS:
        table.row(name, *(f"{year.caught[name]} of {year.planted}" for year in years))


def hold_many(scale: float, seed: int) -> bool:
    keys = changes.make_keys(scaled(HELD, scale), False, seed)
    changes.header(f"With {len(keys):,} rows")
    with changes.new_site("full") as site:
        site.send((key, "1.25") for key in keys)
        costs = {"Loading them": site.night(created=len(keys))}
        site.send((key, "") for key in keys)
        costs["Holding them all"] = site.night(held=len(keys))
        costs["Holding them a second night"] = site.night(held=len(keys))
        costs["Approving them"] = site.measure(["approve", "job.toml", "--yes"])[0]
        site.night(unchanged=len(keys))
    for step, cost in costs.items():
        table.row(step, *cost.cells(), f"{PEAK_MB} MB: {table.verdict(cost.peak_mb <= PEAK_MB)}")
    return all(cost.peak_mb <= PEAK_MB for cost in costs.values())


def run(parts: list[str], scale: float, seed: int) -> bool:
    if "year" in parts:
        simulate(scale, seed)
    return "million" not in parts or hold_many(scale, seed)
