"""bydawn, with its defaults, beside each peer on the same feed."""

import tempfile
from pathlib import Path

import table
from feeds.crm import Crm, write_array
from feeds.pim import Pim
from feeds.sap import Sap
from trial import FIRST_NIGHT, PEAK_MB, Lap, Night, Trial, scaled

EVERY_PEER = ("python", "duckdb", "dlt")
PEERS = {"sap": EVERY_PEER, "crm": EVERY_PEER, "pim": ("python",)}
# How many times faster than the fastest peer bydawn must be, on each night of the feed.
GOALS = {
    "sap-sqlite": 5,
    "sap-postgres": 5,
    "crm-sqlite": 1.5,
    "crm-postgres": 1.5,
    "pim-sqlite": 2,
}


def write_feed(kind: str, folder: Path, scale: float, seed: int) -> list[Night]:
    if kind == "sap":
        sap = Sap(scaled(Sap.SIZE, scale), seed)
        nights = [Night(folder / str(n), sap.rows_after(n), n) for n in (1, 2)]
        for night in nights:
            sap.write(night.feed, night.number)
        return nights
    if kind == "crm":
        records = list(Crm(scaled(Crm.SIZE, scale), seed).records())
        write_array(folder, (text for text, _ in records))
        return [Night(folder, sum(valid for _, valid in records))]
    pim = Pim(scaled(Pim.SIZE, scale), seed)
    pim.write(folder)
    return [Night(folder, pim.copy_rows(FIRST_NIGHT))]


def laps(who: str, kind: str, database: str, nights: list[Night]) -> list[Lap]:
    with Trial(kind, database) as trial:
        return [trial.bydawn(n) if who == "bydawn" else trial.peer(who, n) for n in nights]


def report(race: str, night: Night, best: dict[str, Lap]) -> bool:
    ours, peers = best["bydawn"], [best[name] for name in EVERY_PEER if name in best]
    met, ratio, goal = ours.peak_mb <= PEAK_MB, "-", f"{PEAK_MB} MB"
    if peers:
        times = min(peers).seconds / ours.seconds
        met, ratio, goal = met and times >= GOALS[race], f"{times:.1f}x", f"{GOALS[race]}x, {goal}"
    cells = {
        who: f"{table.seconds(lap.seconds)}, {table.megabytes(lap.peak_mb)}"
        for who, lap in best.items()
    }
    results = (cells.get(who, "-") for who in ("bydawn", *EVERY_PEER))
    state = table.megabytes(ours.state_mb)
    table.row(race, str(night.number), *results, ratio, state, f"{goal}: {table.verdict(met)}")
    return met


def run(races: list[str], rounds: int, alone: bool, scale: float, seed: int) -> bool:
    table.header("Race", "Night", "bydawn", "Python", "DuckDB", "dlt", "Ratio", "State", "Goal")
    met = True
    feeds: dict[str, list[Night]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for race in races:
            kind, database = race.split("-")
            if kind not in feeds:
                feeds[kind] = write_feed(kind, Path(scratch, kind), scale, seed)
            field = ("bydawn",) if alone else ("bydawn", *PEERS[kind])
            results = [
                {who: laps(who, kind, database, feeds[kind]) for who in field}
                for _ in range(rounds)
            ]
            for index, night in enumerate(feeds[kind]):
                best = {who: min(one[who][index] for one in results) for who in field}
                met &= report(race, night, best)
    return met
