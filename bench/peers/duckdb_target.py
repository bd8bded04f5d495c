"""Attaches the target as `t`, and merges rows into it by delete and insert, in one transaction."""

from importlib.resources import files

import duckdb


class Target:
    def __init__(self, url: str) -> None:
        self.kind = "postgres" if url.startswith("postgres") else "sqlite"
        self.db = duckdb.connect(config={"autoinstall_known_extensions": False})
        folder = (
            files(f"duckdb_extension_{self.kind}_scanner") / f"extensions/v{duckdb.__version__}"
        )
        extension = folder / f"{self.kind}_scanner.duckdb_extension"
        self.sql = self.db.execute
        self.sql(f"LOAD '{extension}'; ATTACH '{url}' AS t (TYPE {self.kind}); BEGIN")

    def merge(self, table: str, key: str, rows: str) -> None:
        fields = ", ".join(f"{n} {t}" for n, t, *_ in self.sql(f"DESCRIBE {rows}").fetchall())
        self.sql(f"CREATE TABLE IF NOT EXISTS t.{table} ({fields}, PRIMARY KEY ({key}))")
        same = " AND ".join(f"a.{k}::TEXT = b.{k}::TEXT" for k in key.split(", "))
        self.sql(
            f"DELETE FROM t.{table} a USING ({rows}) b WHERE {same}; INSERT INTO t.{table} {rows}"
        )
