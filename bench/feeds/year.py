"""Three source systems through a year. The rates are plausible guesses, not any firm's figures."""

import csv
import io
import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from xml.sax.saxutils import escape

Items = dict[str, dict[str, str]]

FIELDS = ["name", "group", "price", "status", "stock"]
WEEKEND = 0.1  # of a weekday's activity
ACCENTED = 0.3  # of the names
LAUNCHES = [(3, 15), (9, 15)]

JOB = """
source = {{ type = "file", path = "{file}" }}
format = {{ {format} }}
item = {{ key = ["id"]{item} }}

[fields]
id = {{}}
name = {{}}
group = {{}}
price = {{ type = "decimal" }}
status = {{}}
stock = {{ type = "integer" }}
{fields}
[target]
type = "sql"
url = "sqlite:shop.db"

[[target.write]]
to = "items"
create = true
deactivate = {{ field = "active", active = true, inactive = false }}
{write}
"""


@dataclass(frozen=True)
class Feed:
    """A full list. Rates are shares of the items, on a weekday."""

    name: str
    file: str
    job: str
    write: Callable[[Items], str]
    daily: dict[str, float]
    added: float
    removed: float
    # What happens on a month's first, and at a launch: its name, and the share of each field.
    monthly: tuple[str, dict[str, float]] | None
    launch: dict[str, float]


def as_xml(items: Items) -> str:
    def element(key: str, item: dict[str, str]) -> str:
        cells = "".join(f"<{name}>{escape(value)}</{name}>" for name, value in item.items())
        return f"<Product><id>{key}</id>{cells}</Product>\n"

    return f"<Products>\n{''.join(element(key, item) for key, item in items.items())}</Products>\n"


def as_csv(items: Items) -> str:
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(["id", "locale", *FIELDS])
    for key, item in items.items():
        for locale in ("en-US", "fr-CA"):
            writer.writerow([key, locale, *(item[name] for name in FIELDS)])
    return out.getvalue()


def as_json(items: Items) -> str:
    return json.dumps([{"id": key} | item for key, item in items.items()], ensure_ascii=False)


def job(file: str, format: str = "", item: str = "", fields: str = "", write: str = "") -> str:
    return JOB.format(file=file, format=format, item=item, fields=fields, write=write)


FEEDS = [
    Feed(
        name="SAP products",
        file="feed.xml",
        job=job("feed.xml", format='records = "Products/Product"'),
        write=as_xml,
        daily={"name": 0.002, "group": 0.001, "price": 0.005, "status": 0.003, "stock": 0.3},
        added=0.0015,
        removed=0.0005,
        monthly=("A monthly price list", {"price": 0.7}),
        launch={"new": 0.15, "status": 0.1},
    ),
    Feed(
        name="PIM content",
        file="feed.csv",
        job=job(
            "feed.csv",
            item=', locale = { field = "locale", default = "en-US" }',
            fields="locale = {}\n",
            write='locales = "each"',
        ),
        write=as_csv,
        daily={"name": 0.01, "group": 0.003, "price": 0.002, "status": 0.005, "stock": 0.001},
        added=0.002,
        removed=0.0005,
        monthly=None,
        launch={"new": 0.25, "name": 0.3, "status": 0.15},
    ),
    Feed(
        name="CRM opportunities",
        file="feed.json",
        job=job("feed.json"),
        write=as_json,
        daily={"name": 0.003, "group": 0.005, "price": 0.03, "status": 0.06, "stock": 0.02},
        added=0.006,
        removed=0.004,
        monthly=("The month's close", {"status": 0.25, "price": 0.1}),
        launch={"new": 0.1, "status": 0.1},
    ),
]


class World:
    """A source system's items, which change from day to day."""

    def __init__(self, feed: Feed, size: int, chooser: random.Random) -> None:
        self.feed, self.chooser = feed, chooser
        self.items: Items = {}
        self.made = 0
        self.add(size)

    def value(self, field: str) -> str:
        number = self.chooser.randrange(100, 100_000)
        if field == "name":
            return f"{'Pièce' if self.chooser.random() < ACCENTED else 'Part'} {number}"
        if field == "price":
            return f"{number / 100:.2f}"
        return str(number) if field == "stock" else f"{field} {number % 40}"

    def add(self, count: int) -> None:
        for _ in range(count):
            self.made += 1
            self.items[f"{self.made:010}"] = {field: self.value(field) for field in FIELDS}

    def some(self, share: float) -> list[str]:
        size = len(self.items)
        return self.chooser.sample(sorted(self.items), min(size, round(size * share)))

    def change(self, shares: dict[str, float], activity: float = 1) -> None:
        for field, share in shares.items():
            if field == "new":
                self.add(round(len(self.items) * share))
                continue
            for key in self.some(share * activity):
                # One edit in twenty takes a value out, until a later one puts another in.
                value = "" if self.chooser.random() < 0.05 else self.value(field)
                self.items[key] = self.items[key] | {field: value}

    def advance(self, day: date) -> str:
        """Makes the day's changes, and says what kind of night follows."""
        is_weekend = day.weekday() >= 5
        activity = self.chooser.lognormvariate(0, 0.5) * (WEEKEND if is_weekend else 1)
        self.change(self.feed.daily, activity)
        self.change({"new": self.feed.added * activity})
        for key in self.some(self.feed.removed * activity):
            del self.items[key]
        if (day.month, day.day) in LAUNCHES:
            self.change(self.feed.launch)
            return "A seasonal launch"
        if day.day == 1 and day.month > 1 and self.feed.monthly:
            self.change(self.feed.monthly[1])
            return self.feed.monthly[0]
        return "An ordinary night, in a growing catalogue"
