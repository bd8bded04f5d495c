"""Bulk upserts for the hand-written scripts: executemany in SQLite, COPY in PostgreSQL."""

import sqlite3
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date
from decimal import Decimal
from importlib import import_module
from typing import Any

sqlite3.register_adapter(Decimal, str)
sqlite3.register_adapter(date, date.isoformat)


class Target:
    def __init__(self, url: str) -> None:
        self.postgres = url.startswith("postgres")
        self.db = import_module("psycopg" if self.postgres else "sqlite3").connect(url)
        self.commit = self.db.commit

    def execute(self, sql: str, *values: object) -> Any:
        return self.db.execute(sql.replace("?", "%s") if self.postgres else sql, values)

    def create(self, table: str, columns: Mapping[str, str], key: list[str]) -> None:
        # SQLite would turn a decimal column's values into floats, so they are kept as text.
        types = {
            n: "text" if "decimal" in t and not self.postgres else t for n, t in columns.items()
        }
        fields = ", ".join(f"{n} {t}" for n, t in types.items())
        self.execute(
            f"CREATE TABLE IF NOT EXISTS {table} ({fields}, PRIMARY KEY ({', '.join(key)}))"
        )

    def upsert(
        self, table: str, columns: Collection[str], key: list[str], rows: Iterable[Sequence[object]]
    ) -> None:
        changes = ", ".join(f"{n} = excluded.{n}" for n in columns if n not in key)
        update = f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET {changes}"
        if not self.postgres:
            marks = ", ".join("?" * len(columns))
            self.db.executemany(f"INSERT INTO {table} VALUES ({marks}) {update}", rows)
            return
        self.execute(
            f"CREATE TEMP TABLE IF NOT EXISTS new_{table} (LIKE {table}) ON COMMIT DELETE ROWS"
        )
        with self.db.cursor().copy(f"COPY new_{table} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        self.execute(f"INSERT INTO {table} SELECT * FROM new_{table} {update}")
