"""A MariaDB server in a scratch folder, on a free loopback port."""

import getpass
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit


def client(url: str, statement: str) -> list[str]:
    """The command that runs statements and prints bare values."""
    place = ["--host=127.0.0.1", f"--port={urlsplit(url).port}", "--user=root"]
    options = ["--local-infile", "--default-character-set=utf8mb4", "-BN"]
    return ["mariadb", "--no-defaults", *place, *options, "shop", "-e", statement]


@contextmanager
def server() -> Iterator[str]:
    """Yields the URL of an empty database with default durability."""
    program = shutil.which("mariadbd") or shutil.which("/usr/sbin/mariadbd")
    if program is None:
        raise SystemExit("no mariadbd: install mariadb-server-core and mariadb-client-core")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"mysql://root@127.0.0.1:{port}/shop"
    with tempfile.TemporaryDirectory() as folder:
        options = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
        install = ["--skip-test-db", "--auth-root-authentication-method=normal"]
        subprocess.run(["mariadb-install-db", *options, *install], check=True, capture_output=True)
        with open(f"{folder}/init.sql", "w", encoding="utf-8") as init:
            init.write("CREATE DATABASE shop CHARACTER SET utf8mb4;\n")
        options += ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]
        options += [f"--init-file={init.name}"]
        with subprocess.Popen([program, *options], stderr=subprocess.DEVNULL) as process:
            try:
                ping = client(url, "DO 1")
                while subprocess.run(ping, check=False, capture_output=True).returncode:
                    if process.poll() is not None:
                        raise SystemExit(f"mariadbd exited {process.returncode}")
                    time.sleep(0.1)
                yield url
            finally:
                process.kill()
