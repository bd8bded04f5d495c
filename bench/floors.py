"""What single steps of the first SAP night cost on their own, beside the whole night."""

import csv
import tempfile
from pathlib import Path

import postgres
import table
from feeds.sap import Sap
from trial import BINARY, Lap, Night, Trial, scaled

TYPES = {
    "gross_weight": "numeric",
    "price": "numeric",
    "valid_from": "date",
    "hazardous": "boolean",
}

# `preview --invalid` parses every record on one thread. With this job it finds none to show.
ONE_FIELD = """
item.key = "id"
fields.id = "MaterialNumber"
format.records = "Product"
target = { type = "sql", url = "sqlite:unused.db", write = [{ to = "unused" }] }
"""


def write_finished_rows(sap: Sap, file: Path) -> None:
    with open(file, "w", newline="", encoding="utf-8") as out:
        valid = (i for i in sap.listed(1) if not sap.is_bad(i, 1))
        csv.writer(out).writerows(sap.product(i, 1).values() for i in valid)


def one_round(sap: Sap, night: Night, rows: Path) -> dict[str, Lap]:
    pages = sorted(night.feed.glob("page-*.xml"))
    columns = ", ".join(f"{name} {TYPES.get(name, 'text')}" for name in sap.product(0, 1))
    create = f"CREATE TABLE products ({columns}, PRIMARY KEY (material_number))"
    laps = {}
    with Trial("sap", "postgres") as trial:
        laps["`cat` of the pages"] = trial.time(["cat", *pages])
        laps["`lz4 -1` of the pages"] = trial.time(["lz4", "-1", "-m", "-c", *pages])
        source = f"source = {{ type = 'file', path = '{night.feed}/page-*.xml' }}"
        (trial.folder / "job.toml").write_text(ONE_FIELD + source)
        parse = [str(BINARY), "preview", "job.toml", "--invalid"]
        laps["Parsing the pages on one thread, taking one field"] = trial.time(parse)
        trial.time(postgres.psql(trial.url, create))
        copy = postgres.psql(trial.url, f"\\copy products FROM '{rows}' CSV")
        laps["`psql` COPY of the finished rows into a keyed table"] = trial.load(copy, night)
    for database, name in (("postgres", "PostgreSQL"), ("sqlite", "SQLite")):
        with Trial("sap", database) as trial:
            laps[f"bydawn, the whole night into {name}"] = trial.bydawn(night)
    return laps


def run(rounds: int, scale: float, seed: int) -> None:
    sap = Sap(scaled(Sap.SIZE, scale), seed)
    with tempfile.TemporaryDirectory() as scratch:
        night, rows = Night(Path(scratch), sap.rows_after(1)), Path(scratch, "rows.csv")
        sap.write(night.feed, 1)
        write_finished_rows(sap, rows)
        results = [one_round(sap, night, rows) for _ in range(rounds)]
    table.header("Step", "Time")
    for step in results[0]:
        table.row(step, table.seconds(min(one[step] for one in results).seconds))
