"""The SAP nights with the ledger in PostgreSQL, against the same with it in SQLite."""

import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import postgres
import table
from race import write_feed
from trial import MB, PEAK_MB, Lap, Night, Trial

GOAL = 2  # how many times as long the night may take
LEDGER_SIZE = """SELECT sum(pg_total_relation_size(oid)) FROM pg_class
    WHERE relkind = 'r' AND relnamespace = 'bydawn_job'::regnamespace"""


def in_folder(database: str, nights: list[Night]) -> list[Lap]:
    with Trial("sap", database) as trial:
        return [trial.bydawn(night) for night in nights]


def shared(database: str, nights: list[Night], parts: str) -> list[Lap]:
    """The ledger has a server of its own, on this machine."""
    laps = []
    with Trial("sap", database) as trial, postgres.server() as url:
        for night in nights:
            lap = trial.bydawn(night, options=["--state", url, "--parts", parts])
            size = int(subprocess.check_output(postgres.psql(url, LEDGER_SIZE)))
            laps.append(replace(lap, state_mb=size / MB))
    return laps


def run(rounds: int, parts: str, scale: float, seed: int) -> bool:
    table.header("Target", "Night", "SQLite", "PostgreSQL", "Ratio", "Ledger", "Goal")
    all_met = True
    with tempfile.TemporaryDirectory() as scratch:
        nights = write_feed("sap", Path(scratch), scale, seed)
        for database in ("sqlite", "postgres"):
            results = [
                (in_folder(database, nights), shared(database, nights, parts))
                for _ in range(rounds)
            ]
            for index, night in enumerate(nights):
                local, remote = (min(one[side][index] for one in results) for side in (0, 1))
                ratio = remote.seconds / local.seconds
                met = ratio <= GOAL and remote.peak_mb <= PEAK_MB
                cells = (
                    f"{table.seconds(lap.seconds)}, {table.megabytes(lap.peak_mb)}"
                    for lap in (local, remote)
                )
                goal = f"{GOAL}x, {PEAK_MB} MB: {table.verdict(met)}"
                size = table.megabytes(remote.state_mb)
                table.row(database, str(night.number), *cells, f"{ratio:.2f}x", size, goal)
                all_met &= met
    return all_met
