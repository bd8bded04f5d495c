"""Items with children: peak memory, and the cost of a child's row against a flat row's."""

import random
import subprocess
from collections.abc import Iterator
from pathlib import Path

import postgres
import table
from trial import BINARY, HERE, PEAK_MB, Lap, Trial, scaled

PARTS = ["memory", "cost"]
CHILDREN = 10
MEMORY_ITEMS = 450_000
COST_ITEMS = 100_000
GOAL = 1.5  # how many times as much as a flat row a child's row may cost

LINE = "line int, sku text, quantity int, price numeric(12, 2)"
TABLES = f"""DROP TABLE IF EXISTS order_lines, orders, flat_lines;
    CREATE TABLE orders (id serial PRIMARY KEY, number text UNIQUE, customer text, total int);
    CREATE TABLE order_lines (order_id int, {LINE}, PRIMARY KEY (order_id, line));
    CREATE TABLE flat_lines (order_id int, {LINE}, PRIMARY KEY (order_id, line))"""


def orders(count: int, seed: int, changed: float) -> Iterator[tuple[int, list[str]]]:
    """Each order's number, and its lines as the members of JSON objects."""
    values, changes = random.Random(seed), random.Random(seed + 1)
    for number in range(1, count + 1):
        lines = []
        for line in range(10, 10 * CHILDREN + 1, 10):
            quantity = values.randrange(1, 99) + (changes.random() < changed / CHILDREN)
            price = values.randrange(100_000) / 100
            sku = f"A-{values.randrange(10**6):06}"
            lines.append(f'"line":{line},"sku":"{sku}","quantity":{quantity},"price":{price:.2f}')
        yield number, lines


def write_feeds(folder: Path, count: int, seed: int, changed: float = 0) -> None:
    """The same lines twice: within their orders, and each as a record of its own."""
    with (
        open(folder / "orders.jsonl", "w", encoding="utf-8") as nested,
        open(folder / "lines.jsonl", "w", encoding="utf-8") as flat,
    ):
        for number, lines in orders(count, seed, changed):
            head = f'"number":"SO-{number:07}","customer":"C{number % 997}","total":{number % 89}'
            nested.write(f'{{{head},"lines":[{{{"},{".join(lines)}}}]}}\n')
            flat.writelines(f'{{"order_id":{number},{line}}}\n' for line in lines)


def night(trial: Trial, job: str, into: str, rows: int, day: int = 10) -> Lap:
    (trial.folder / f"{job}.toml").write_text((HERE / f"jobs/{job}.toml").read_text())
    lap = trial.time([BINARY, "run", f"{job}.toml", "--as-of", f"2027-01-{day}"])
    count = postgres.psql(trial.url, f"SELECT count(price) FROM {into}")
    if (found := int(subprocess.check_output(count))) != rows:
        raise SystemExit(f"{into} has {found} rows, not {rows}")
    return lap


def empty_tables(trial: Trial) -> None:
    subprocess.run(postgres.psql(trial.url, TABLES), check=True, capture_output=True)
    subprocess.run(["rm", "-rf", trial.folder / ".bydawn"], check=True)


def memory(count: int, seed: int) -> bool:
    table.header("Orders into PostgreSQL", "Items", "Children", "Time", "Peak memory", "Goal")
    all_met = True
    with Trial("orders", "postgres") as trial:
        empty_tables(trial)
        for title, day, changed in (("First night", 10, 0.0), ("Next, 1% changed", 11, 0.01)):
            write_feeds(trial.folder, count, seed, changed)
            lap = night(trial, "orders", "order_lines", count * CHILDREN, day)
            met = lap.peak_mb <= PEAK_MB
            sizes = f"{count:,}", f"{count * CHILDREN:,}"
            cost = table.seconds(lap.seconds), table.megabytes(lap.peak_mb)
            table.row(title, *sizes, *cost, f"{PEAK_MB} MB: {table.verdict(met)}")
            all_met &= met
    return all_met


def cost(count: int, rounds: int, seed: int) -> bool:
    """The children's time includes that of their items' own rows, and of resolving their ids."""
    rows = count * CHILDREN
    flat, nested = [], []
    with Trial("orders", "postgres") as trial:
        write_feeds(trial.folder, count, seed)
        for _ in range(rounds):
            empty_tables(trial)
            flat.append(night(trial, "lines", "flat_lines", rows).seconds)
            nested.append(night(trial, "orders", "order_lines", rows).seconds)
    ratio = min(nested) / min(flat)
    table.header("Rows into PostgreSQL", "Flat", "As children, with their items", "Ratio", "Goal")
    goal = f"{GOAL}x: {table.verdict(ratio <= GOAL)}"
    table.row(f"{rows:,}", *map(table.seconds, (min(flat), min(nested))), f"{ratio:.2f}x", goal)
    return ratio <= GOAL


def run(parts: list[str], rounds: int, scale: float, seed: int) -> bool:
    verdicts = []
    if "memory" in parts:
        verdicts.append(memory(scaled(MEMORY_ITEMS, scale), seed))
    if "cost" in parts:
        verdicts.append(cost(scaled(COST_ITEMS, scale), rounds, seed))
    return all(verdicts)
