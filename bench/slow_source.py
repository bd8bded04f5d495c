"""The SAP night from a SOAP service that takes seconds a page, against the calls alone."""

import re
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import table
from feeds.large import blocks_for
from feeds.sap import PAGE, Sap, envelope
from trial import FIRST_NIGHT, HERE, Night, Trial, scaled

GOAL = 0.05  # how much longer than its calls the night may take
SOURCE = """
type = "soap"
url = "http://127.0.0.1:{port}"
action = "urn:example:products/GetProducts"
request = '{request}'
paging = {{ by = "page", size = {size}, total = "TotalCount" }}
"""


def service(feed: Path, total: int, delay: float, calls: list[float]) -> ThreadingHTTPServer:
    """A call counts until its answer starts, so that a slow download counts against bydawn."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            began = time.perf_counter()
            request = self.rfile.read(int(self.headers["Content-Length"]))
            number = re.search(rb"<PageNumber>(\d+)<", request)
            if not number:
                self.send_error(400, "no PageNumber")
                return
            page = feed / f"page-{int(number[1])}.xml"
            body = page.read_bytes() if page.exists() else envelope(b"", total)
            time.sleep(delay)
            calls.append(time.perf_counter() - began)
            self.send_response_only(200)
            self.send_header("Content-Type", "text/xml; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)


def run(delay: float, scale: float, seed: int) -> bool:
    block, times = blocks_for("sap", scaled(Sap.SIZE, scale), seed, FIRST_NIGHT)
    calls: list[float] = []
    with tempfile.TemporaryDirectory() as scratch, Trial("sap") as trial:
        night = Night(Path(scratch), block.rows * times)
        block.write(night.feed, times, shuffled=False)
        server = service(night.feed, len(block.records) * times, delay, calls)
        trial.enter_context(server)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        trial.callback(server.shutdown)
        request = HERE / "jobs/get-products.xml"
        lap = trial.bydawn(
            night, SOURCE.format(port=server.server_port, request=request, size=PAGE)
        )
    extra = lap.seconds / sum(calls) - 1
    table.header("Calls", "Sum of the calls", "Night", "Difference", "Peak memory", "Goal")
    table.row(
        str(len(calls)),
        table.seconds(sum(calls)),
        table.seconds(lap.seconds),
        f"{extra:+.1%}",
        table.megabytes(lap.peak_mb),
        f"{GOAL:+.0%}: {table.verdict(extra <= GOAL)}",
    )
    return extra <= GOAL
