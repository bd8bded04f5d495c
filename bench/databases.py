"""Queries as sources and MySQL as a target, against the databases' own bulk tools."""

import shlex
import sqlite3
import subprocess
from collections.abc import Callable
from contextlib import closing, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import mariadb
import postgres
import table
from trial import BINARY, HERE, PEAK_MB, Lap, Trial, scaled

PARTS = ["memory", "postgres", "mysql"]
QUERIED_ROWS = 5_000_000
LOADED_ROWS = 1_000_000
GOAL = 2  # how many times as long as the bulk tools a first night may take

CREATE = """CREATE TABLE {name} (id varchar(20) PRIMARY KEY, name varchar(100), notes varchar(200),
    stock bigint, price decimal(12,2), changed_at {time})"""
# What each database spells in its own way: the numbers up to a count, and a time for each.
NUMBERS = {
    "sqlite": "(WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {rows})"
    " SELECT n FROM s)",
    "postgres": "generate_series(1::bigint, {rows}) AS n",
    "mysql": "(SELECT seq AS n FROM seq_1_to_{rows}) AS numbers",
}
TIMES = {
    "sqlite": "datetime(1700000000 + n, 'unixepoch')",
    "postgres": "to_timestamp(1700000000 + n * 1.000001)",
    "mysql": "from_unixtime(1700000000 + n * 1.000001)",
}
FILL = """INSERT INTO erp SELECT 'A-' || (10000000 + n), 'Article ' || (n * 7919 % 100003),
    CASE WHEN n % 4 > 0 THEN 'Shelf ' || (n * 31 % 997) || ', batch ' || (n * 104729 % 1000003) END,
    n * 13 % 5000, (n * 37 % 100000) / 100.0, {time} FROM {numbers}"""


def sql(url: str, statement: str) -> str:
    """Runs one statement, and gives its one value, if any."""
    if url.startswith("sqlite:"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:"), isolation_level=None)) as db:
            return "".join(str(row[0]) for row in db.execute(statement))
    if url.startswith("mysql:"):
        command = mariadb.client(url, f"SET sql_mode = PIPES_AS_CONCAT; {statement}")
    else:
        command = postgres.psql(url, statement)
    return subprocess.check_output(command, text=True).strip()


def create(url: str, name: str) -> None:
    quiet = "SET client_min_messages = warning;" if url.startswith("postgres") else ""
    sql(url, f"{quiet} DROP TABLE IF EXISTS {name}")
    sql(url, CREATE.format(name=name, time="datetime(6)" if "mysql:" in url else "timestamptz"))


def fill_erp(url: str, database: str, rows: int) -> None:
    create(url, "erp")
    sql(url, FILL.format(time=TIMES[database], numbers=NUMBERS[database].format(rows=rows)))


def query(url: str) -> str:
    return f"type = 'sql'\nurl = '{url}'\nquery = 'select * from erp'"


def require_rows(url: str, rows: int) -> None:
    if (found := int(sql(url, "SELECT count(changed_at) FROM articles"))) != rows:
        raise SystemExit(f"the target has {found} rows, not {rows}")


def first_night(source: str, target: str) -> Lap:
    with Trial("erp") as trial:
        trial.url = target
        job = (HERE / "jobs/erp.toml").read_text()
        (trial.folder / "job.toml").write_text(f"{job}\n[source]\n{source}\n")
        return trial.time([BINARY, "run", "job.toml"])


def memory(rows: int) -> bool:
    table.header("Query into SQLite", "Rows", "Time", "Peak memory", "Goal")
    all_met = True
    for database in NUMBERS:
        with TemporaryDirectory() as folder:
            servers = {"postgres": postgres.server, "mysql": mariadb.server}
            file = nullcontext(f"sqlite:{folder}/erp.db")
            with servers[database]() if database in servers else file as url:
                fill_erp(url, database, rows)
                lap = first_night(query(url), target := f"sqlite:{folder}/shop.db")
                require_rows(target, rows)
        met = lap.peak_mb <= PEAK_MB
        cells = f"{rows:,}", table.seconds(lap.seconds), table.megabytes(lap.peak_mb)
        table.row(database, *cells, f"{PEAK_MB} MB: {table.verdict(met)}")
        all_met &= met
    return all_met


def compare(title: str, bulk: list[str], source: str, target: str, rows: int, rounds: int) -> bool:
    """Has the command `bulk` and bydawn fill the same empty table, in turn."""

    def into_empty_table(load: Callable[[], Lap]) -> Lap:
        create(target, "articles")
        lap = load()
        require_rows(target, rows)
        return lap

    theirs, ours = [], []
    with Trial("erp") as trial:
        for _ in range(rounds):
            theirs.append(into_empty_table(lambda: trial.time(bulk)))
            ours.append(into_empty_table(lambda: first_night(source, target)))
    ratio = min(ours).seconds / min(theirs).seconds
    peak = max(lap.peak_mb for lap in ours)
    met = ratio <= GOAL and peak <= PEAK_MB
    table.header("Load", "Rows", "Bulk tools", "bydawn", "Ratio", "Peak memory", "Goal")
    times = (table.seconds(min(laps).seconds) for laps in (theirs, ours))
    goal = f"{GOAL}x, {PEAK_MB} MB: {table.verdict(met)}"
    table.row(title, f"{rows:,}", *times, f"{ratio:.2f}x", table.megabytes(peak), goal)
    return met


def between_postgres(rows: int, rounds: int) -> bool:
    with postgres.server() as erp, postgres.server() as shop:
        fill_erp(erp, "postgres", rows)
        sql(erp, "VACUUM ANALYZE")
        copy_out = shlex.join(postgres.psql(erp, "\\copy erp TO rows.txt"))
        copy_in = shlex.join(postgres.psql(shop, "\\copy articles FROM rows.txt"))
        bulk = ["sh", "-c", f"{copy_out} && {copy_in}"]
        return compare("PostgreSQL to PostgreSQL", bulk, query(erp), shop, rows, rounds)


def into_mysql(rows: int, rounds: int) -> bool:
    with mariadb.server() as shop, TemporaryDirectory() as folder:
        fill_erp(shop, "mysql", rows)
        file = Path(folder, "rows.csv")
        header = "id,name,notes,stock,price,changed_at"
        line = """CONCAT_WS(',', id, name, CONCAT('"', IFNULL(notes, ''), '"'), stock, price,
            changed_at)"""
        with open(file, "w", encoding="utf-8") as out:
            export = mariadb.client(shop, f"SELECT '{header}'; SELECT {line} FROM erp")
            subprocess.run(export, stdout=out, check=True)
        sql(shop, "DROP TABLE erp")
        load = f"""LOAD DATA LOCAL INFILE '{file}' INTO TABLE articles CHARACTER SET utf8mb4
            FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '"' IGNORE 1 LINES"""
        source = f"type = 'file'\npath = '{file}'"
        return compare("CSV into MariaDB", mariadb.client(shop, load), source, shop, rows, rounds)


def run(parts: list[str], rounds: int, scale: float) -> bool:
    measures: dict[str, Callable[[], bool]] = {
        "memory": lambda: memory(scaled(QUERIED_ROWS, scale)),
        "postgres": lambda: between_postgres(scaled(LOADED_ROWS, scale), rounds),
        "mysql": lambda: into_mysql(scaled(LOADED_ROWS, scale), rounds),
    }
    verdicts = [measure() for part, measure in measures.items() if part in parts]
    return all(verdicts)
