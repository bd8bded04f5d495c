"""Times programs against a fresh target in a scratch folder, and checks what they leave."""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path

import postgres
from feeds.sap import ATTRIBUTES

HERE = Path(__file__).resolve().parent
BINARY = Path(os.environ.get("BYDAWN") or HERE.parent / "target/release/bydawn").resolve()
FILES = {"sap": "page-*.xml", "crm": "opportunities.json", "pim": "products.csv"}
TABLES = {"sap": "products", "crm": "opportunities", "pim": "item_copy"}
FIRST_NIGHT = date(2027, 1, 10)
MB = 1024 * 1024
PEAK_MB = 64


@dataclass(frozen=True)
class Night:
    """A feed's folder, and the rows that the target must hold after it."""

    feed: Path
    rows: int
    number: int = 1

    @property
    def day(self) -> str:
        return str(FIRST_NIGHT + timedelta(self.number - 1))


@dataclass(frozen=True, order=True)
class Lap:
    seconds: float
    peak_mb: float
    state_mb: float = 0


def scaled(size: int, scale: float) -> int:
    """Never so few records that a feed's shares of changed and bad ones lose their meaning."""
    return max(200, round(size * scale))


class Trial(ExitStack):
    """One program's folder and target, kept from night to night."""

    def __init__(self, kind: str, database: str = "sqlite") -> None:
        super().__init__()
        self.kind, self.database = kind, database
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.url = "sqlite:shop.db"
        if database == "postgres":
            self.url = self.enter_context(postgres.server())

    def time(self, command: Sequence[str | Path]) -> Lap:
        env = os.environ | {"TARGET_URL": self.url, "DLT_DATA_DIR": f"{self.folder}/dlt"}
        env |= {"BYDAWN_STATE": "", "BYDAWN_PARTS": ""}
        timed = ["/usr/bin/time", "-f", "%M", "-o", "peak", *command]
        os.sync()
        began = time.perf_counter()
        run = subprocess.run(
            timed,
            cwd=self.folder,
            env=env,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            check=False,
        )
        seconds = time.perf_counter() - began
        if run.returncode:
            reason = run.stderr.decode(errors="replace")[-2000:]
            raise SystemExit(f"{command[0]} {command[1]} exited {run.returncode}:\n{reason}")
        return Lap(seconds, int((self.folder / "peak").read_text()) / 1024)

    def load(self, command: Sequence[str | Path], night: Night) -> Lap:
        """Times a command that must leave the night's rows in the target."""
        if self.kind == "pim" and night.number == 1:
            shutil.copy(night.feed / "shop.db", self.folder)
        lap = self.time(command)
        if (stored := self.stored_rows()) != night.rows:
            raise SystemExit(f"{command[0]} {command[1]} left {stored} rows, not {night.rows}")
        return lap

    def stored_rows(self) -> int:
        count = f"SELECT count(*) FROM {TABLES[self.kind]}"
        if self.database == "postgres":
            return int(subprocess.check_output(postgres.psql(self.url, count)))
        with closing(sqlite3.connect(self.folder / "shop.db")) as db:
            return int(db.execute(count).fetchone()[0])

    def peer(self, name: str, night: Night) -> Lap:
        script = "python_pim_shop.py" if self.kind == "pim" else f"{name}_{self.kind}.py"
        arguments = [str(night.feed), self.url.removeprefix("sqlite:"), night.day]
        return self.load([sys.executable, HERE / "peers" / script, *arguments], night)

    def bydawn(self, night: Night, source: str | None = None, options: Sequence[str] = ()) -> Lap:
        """Runs the night with default settings. `source` replaces the feed's files."""
        job = (HERE / "jobs" / f"{self.kind}.toml").read_text()
        if self.kind == "sap":
            job += "".join(
                f'attribute_{n:03} = "Attribute{n:03}"\n' for n in range(1, ATTRIBUTES + 1)
            )
        source = source or f"type = 'file'\npath = '{night.feed / FILES[self.kind]}'"
        (self.folder / "job.toml").write_text(f"{job}\n[source]\n{source}\n")
        lap = self.load([BINARY, "run", "job.toml", "--as-of", night.day, *options], night)
        state = (path for path in (self.folder / ".bydawn").rglob("*") if path.is_file())
        return replace(lap, state_mb=sum(path.stat().st_size for path in state) / MB)
