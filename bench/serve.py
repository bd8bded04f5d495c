"""300 small jobs that are due at once: how fast `serve` starts them, and its front page."""

import os
import re
import statistics
import subprocess
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime
from http.client import HTTPConnection
from pathlib import Path

import table
from trial import BINARY

JOBS = 300
LEAST_STARTS = 40  # a second
SLOWEST_PAGE = 0.1  # seconds
PATIENCE = 1800  # seconds
TOKEN = "the-token-of-the-benchmark"
JOB = """
name = "job-{number}"
item = {{ key = ["id"] }}
source = {{ type = "file", path = "feed.csv" }}
fields = {{ id = {{}}, price = {{ type = "decimal" }} }}
schedule = {{ cron = "{cron}" }}
[target]
type = "sql"
url = "sqlite:shop-{number}.db"
[[target.write]]
to = "items_{number}"
create = true
"""
DEACTIVATE = 'deactivate = { field = "active", active = true, inactive = false }\n'


def write_jobs(folder: Path, count: int, more: str) -> None:
    """Each job's start was this very minute, and its feed has one invalid record in twenty."""
    cron = datetime.now(UTC).strftime("%M %H * * *")
    for number in range(count):
        (folder / f"job-{number}.toml").write_text(JOB.format(number=number, cron=cron) + more)
    feed = folder / "feed.csv"
    feed.write_text("id,price\nbad,ask\n" + "".join(f"{n},1.50\n" for n in range(19)))
    # A file that has just been written is watched for two seconds before rows are deactivated.
    os.utime(feed, (time.time() - 60,) * 2)


def front_page(port: int) -> float:
    with closing(HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as connection:
        began = time.perf_counter()
        connection.request("GET", "/", headers={"Authorization": f"Bearer {TOKEN}"})
        reply = connection.getresponse()
        reply.read()
        if reply.status != 200:
            raise SystemExit(f"the front page answered {reply.status}")
        return time.perf_counter() - began


def measure(folder: Path, count: int) -> tuple[float, float, float]:
    """Starts a second, and the front page's median time during the runs and after them."""
    env = os.environ | {"BYDAWN_TOKEN": TOKEN, "BYDAWN_STATE": "", "BYDAWN_PARTS": ""}
    log = folder / "log"
    command = [str(BINARY), "serve", str(folder), "--listen", "127.0.0.1:0"]
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=env, stdout=output, stderr=output) as serve,
    ):
        try:
            give_up = time.monotonic() + PATIENCE
            while not (address := re.search(r"serving .* at http://.*:(\d+)", log.read_text())):
                if serve.poll() is not None:
                    raise SystemExit(log.read_text())
                time.sleep(0.01)
            began = time.perf_counter()
            during = [front_page(int(address[1]))]
            asked = time.monotonic()
            while log.read_text().count(": Complete") < count:
                if time.monotonic() > give_up or " error: " in log.read_text():
                    raise SystemExit(f"not every job completed:\n{log.read_text()[-2000:]}")
                if time.monotonic() - asked > 1:
                    during.append(front_page(int(address[1])))
                    asked = time.monotonic()
                time.sleep(0.05)
            seconds = time.perf_counter() - began
            after = [front_page(int(address[1])) for _ in range(9)]
        finally:
            serve.terminate()
    return count / seconds, statistics.median(during), statistics.median(after)


def run(scale: float) -> bool:
    count, met = max(1, round(JOBS * scale)), True
    table.header("Jobs", "Starts a second", "Front page, meanwhile", "Afterwards", "Goals")
    for kind, more in (("jobs", ""), ("jobs that deactivate", DEACTIVATE)):
        with tempfile.TemporaryDirectory() as scratch:
            write_jobs(Path(scratch), count, more)
            starts, during, after = measure(Path(scratch), count)
        is_met = starts >= LEAST_STARTS and max(during, after) < SLOWEST_PAGE
        table.row(
            f"{count} {kind}",
            f"{starts:.1f}",
            f"{during * 1000:.0f} ms",
            f"{after * 1000:.0f} ms",
            f"{LEAST_STARTS}, {SLOWEST_PAGE * 1000:.0f} ms: {table.verdict(is_met)}",
        )
        met &= is_met
    return met
