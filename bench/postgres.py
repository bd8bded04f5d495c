"""A PostgreSQL server in a scratch folder, on a free loopback port."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def psql(url: str, statement: str) -> list[str]:
    """The command that runs one statement and prints bare values."""
    return ["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", url, "-c", statement]


@contextmanager
def server() -> Iterator[str]:
    """Yields the URL of an empty database with default durability."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if programs is None:
        raise SystemExit("no server in /usr/lib/postgresql: install the postgresql package")
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def call(program: str, *args: str) -> None:
            command = [f"{programs}/{program}", "-D", f"{folder}/data", *args]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        call("initdb", "-U", "sync", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k {folder}"
        call("pg_ctl", "-w", "-l", f"{folder}/log", "-o", options, "start")
        try:
            # dlt insists on a password, which the server ignores.
            yield f"postgresql://sync:unused@127.0.0.1:{port}/postgres"
        finally:
            call("pg_ctl", "-m", "immediate", "stop")
