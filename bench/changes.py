"""Whether a run's cost follows what changed, and not what the ledger knows."""

import json
import os
import random
import resource
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import table
from trial import BINARY, FIRST_NIGHT, MB, PEAK_MB, scaled

FEW_KEYS = 1_000
MANY_KEYS = 1_000_000
CHANGES = 50
ERRORS = 500_000
GOAL = 3  # how many times the processor time that many known keys may cost
STAYING_BYTES = 1  # the most that the ledger may grow by, on average, for an error that stays
SMALLEST_GROWTH = 64 << 10  # what a run may add for itself, since the ledger grows by whole pages
PARTS = ["few", "errors", "blocked"]
ALERT = 3  # the exit code of a complete run that needs attention

JOB = """
item = {{ key = ["id"], feed = "{feed}" }}
source = {{ type = "file", path = "feed.csv" }}
fields = {{ id = {{}}, name = {{}}, price = {{ type = "decimal" }} }}

[target]
type = "sql"
url = "sqlite:shop.db"

[[target.write]]
to = "products"
create = true
"""
DEACTIVATE = 'deactivate = { field = "active", active = true, inactive = false }\n'


@dataclass(frozen=True, order=True)
class Cost:
    """What one command took, and by how many bytes it made the state grow."""

    processor_seconds: float
    peak_mb: float
    ledger_growth: int
    parts_growth: int

    def cells(self) -> list[str]:
        growth = (f"{size / MB:+,.2f} MB" for size in (self.ledger_growth, self.parts_growth))
        return [f"{self.processor_seconds:.3f} s", table.megabytes(self.peak_mb), *growth]

    def is_within(self, other: "Cost") -> bool:
        is_faster = self.processor_seconds <= other.processor_seconds
        return is_faster and self.ledger_growth <= other.ledger_growth


class Site:
    """One job's folder, kept from night to night."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.nights = 0

    def send(self, rows: Iterable[tuple[str, str]]) -> None:
        """Writes the feed, from keys and prices."""
        with (self.folder / "feed.csv").open("w") as feed:
            feed.write("id,name,price\n")
            feed.writelines(f"{key},Product {key},{price}\n" for key, price in rows)

    def night(self, *options: str, **counts: int) -> Cost:
        """Runs the next night, which must be complete with these counts."""
        day = str(FIRST_NIGHT + timedelta(self.nights))
        self.nights += 1
        cost, output = self.measure(["run", "job.toml", "--json", "--as-of", day, *options])
        found = json.loads(output)["counts"]
        if any(found[name] != count for name, count in counts.items()):
            raise SystemExit(f"night {self.nights} counted {found}, not {counts}")
        return cost

    def undo(self) -> Cost:
        return self.measure(["undo", "job.toml", "--yes"])[0]

    def measure(self, arguments: Sequence[str]) -> tuple[Cost, str]:
        """The program `time` stands between, since a child starts with its parent's peak memory."""
        ledger, parts = self.sizes()
        before = children_seconds()
        run = subprocess.run(
            ["/usr/bin/time", "-f", "%M", "-o", "peak", BINARY, *arguments],
            cwd=self.folder,
            env=os.environ | {"BYDAWN_STATE": "", "BYDAWN_PARTS": ""},
            capture_output=True,
            text=True,
            check=False,
        )
        seconds = children_seconds() - before
        if run.returncode not in (0, ALERT):
            reason = run.stderr[-2000:]
            raise SystemExit(f"{arguments[0]} exited {run.returncode}:\n{reason}")
        peak_mb = int((self.folder / "peak").read_text().split()[-1]) / 1024
        new_ledger, new_parts = self.sizes()
        return Cost(seconds, peak_mb, new_ledger - ledger, new_parts - parts), run.stdout

    def sizes(self) -> tuple[int, int]:
        """The bytes of the ledger, and of the retained parts."""
        state = self.folder / ".bydawn/job"
        parts = size_of(state / "parts")
        return size_of(state) - parts, parts


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@contextmanager
def new_site(feed: str) -> Iterator[Site]:
    with tempfile.TemporaryDirectory() as folder:
        job = JOB.format(feed=feed) + (DEACTIVATE if feed == "full" else "")
        Path(folder, "job.toml").write_text(job)
        yield Site(Path(folder))


def make_keys(count: int, shuffled: bool, seed: int) -> list[str]:
    numbers = random.Random(seed).sample(range(1 << 48), count) if shuffled else range(count)
    return [f"{number:015}" for number in numbers]


def small_night(known: int, shuffled: bool, rounds: int, seed: int) -> Cost:
    """The cheapest of several nights that each change a few of the known keys."""
    keys = make_keys(known, shuffled, seed)
    chooser = random.Random(seed)
    with new_site("changes") as site:
        site.send((key, "1.25") for key in keys)
        site.night(created=known)
        costs = []
        for number in range(rounds):
            site.send((key, f"{number}.75") for key in chooser.sample(keys, CHANGES))
            costs.append(site.night(updated=CHANGES))
        return min(costs)


def header(*titles: str) -> None:
    table.header(*titles, "Processor time", "Peak memory", "Ledger", "Parts", "Goal")


def few_changes(rounds: int, scale: float, seed: int) -> bool:
    header(f"{CHANGES} changes against", "Keys")
    many = max(FEW_KEYS, scaled(MANY_KEYS, scale))
    all_met = True
    for order, shuffled in (("in order", False), ("random", True)):
        small = small_night(FEW_KEYS, shuffled, rounds, seed)
        table.row(f"{FEW_KEYS:,} keys", order, *small.cells(), "")
        large = small_night(many, shuffled, rounds, seed)
        ratio = large.processor_seconds / small.processor_seconds
        met = ratio <= GOAL and large.peak_mb <= PEAK_MB
        goal = f"{ratio:.1f}x of {GOAL}x, {PEAK_MB} MB: {table.verdict(met)}"
        table.row(f"{many:,} keys", order, *large.cells(), goal)
        all_met &= met
    return all_met


def staying_errors(scale: float, seed: int) -> bool:
    """A full list has its errors again each night. A feed of changes has them once."""
    count = scaled(ERRORS, scale)
    header(f"{count:,} errors in", "Night")
    all_met = True
    for name, feed in (("a full list", "full"), ("a feed of changes", "changes")):
        with new_site(feed) as site:
            site.send((key, "on request") for key in make_keys(count, False, seed))
            table.row(name, "1", *site.night(invalid=count).cells(), "")
            for night in (2, 3):
                if feed == "changes":
                    site.send([(f"new-{night}", "1.25")])
                    cost = site.night(created=1)
                else:
                    cost = site.night(invalid=count)
                most = max(count * STAYING_BYTES, SMALLEST_GROWTH)
                met = cost.ledger_growth <= most and cost.peak_mb <= PEAK_MB
                goal = f"{most / MB:+.2f} MB, {PEAK_MB} MB: {table.verdict(met)}"
                table.row(name, str(night), *cost.cells(), goal)
                all_met &= met
    return all_met


def blocked_deactivation(scale: float, seed: int) -> bool:
    """Each step after the load may cost at most what the load did."""
    keys = make_keys(scaled(MANY_KEYS, scale), False, seed)
    header(f"With {len(keys):,} rows")
    verdicts = []
    with new_site("full") as site:
        site.send((key, "1.25") for key in keys)
        load = site.night(created=len(keys))
        table.row("Loading them", *load.cells(), "")

        def report(step: str, cost: Cost) -> None:
            verdicts.append(cost.is_within(load) and cost.peak_mb <= PEAK_MB)
            goal = f"the load, {PEAK_MB} MB: {table.verdict(verdicts[-1])}"
            table.row(step, *cost.cells(), goal)

        site.send([(keys[0], "2.50")])
        report("A blocked deactivation of all but one", site.night(updated=1, deactivated=0))
        report("`undo` of that run", site.undo())
        site.night(updated=1, deactivated=0)
        site.send([(keys[0], "3.75")])
        report("`run --key` of one row, while blocked", site.night("--key", keys[0], updated=1))
        report("`undo` of that run", site.undo())
    return all(verdicts)


def run(parts: list[str], rounds: int, scale: float, seed: int) -> bool:
    verdicts = []
    if "few" in parts:
        verdicts.append(few_changes(rounds, scale, seed))
    if "errors" in parts:
        verdicts.append(staying_errors(scale, seed))
    if "blocked" in parts:
        verdicts.append(blocked_deactivation(scale, seed))
    return all(verdicts)
