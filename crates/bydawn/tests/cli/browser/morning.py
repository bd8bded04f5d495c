"""A viewer's and an operator's morning, behind a proxy with TLS."""

import asyncio
import csv
import os
import sqlite3
import ssl
import sys
import threading
from contextlib import closing, suppress

from pages import browser, fill, follow, log_in, press, sees
from playwright.sync_api import Page, expect


def start_tls_proxy(console: str) -> int:
    """Returns its port."""
    host, port = console.split(":")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain("proxy.pem", "proxy.key")

    async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError), closing(writer):
            while piece := await reader.read(65536):
                writer.write(piece)
                await writer.drain()

    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        replies, requests = await asyncio.open_connection(host, port)
        await asyncio.gather(copy(reader, requests), copy(replies, writer))

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(connect, "127.0.0.1", 0, ssl=tls))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return server.sockets[0].getsockname()[1]


def open_the_job(page: Page, user: str) -> None:
    log_in(page, user)
    sees(page, "1 job needs attention")
    assert [(cookie["secure"], cookie["httpOnly"]) for cookie in page.context.cookies()] == [(True, True)]
    follow(page, "job ›")


def find_an_error(page: Page) -> None:
    follow(page, "To mend")
    page.get_by_role("searchbox").fill("p07")
    press(page, "Search")
    sees(page, "<b>ask</b>")
    expect(page.locator("article")).to_have_count(1)
    expect(page.get_by_text("Correct price")).to_have_count(0)
    page.get_by_text("Note and owner").click()
    fill(page, "Owner", "Pricing")
    fill(page, "Note", "Asked the supplier")
    page.context.clear_cookies()
    press(page, "Save")
    sees(page, "What you wrote is kept")
    log_in(page, "catalogue")
    press(page, "Save")
    sees(page, "Owner: Pricing")
    with page.expect_download() as download:
        follow(page, "Download CSV")
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        assert [(row["key"], row["note"]) for row in csv.DictReader(file)] == [("P07", "Asked the supplier")]
    follow(page, "P07")
    sees(page, "As delivered to products")


def mend_the_night(page: Page) -> None:
    with closing(sqlite3.connect("shop.db")) as shop:
        shop.execute("DROP TRIGGER frozen")
    follow(page, "Preview")
    press(page, "Make a preview")
    sees(page, "Would update 1 row")
    follow(page, "To mend")
    press(page, "Retry 1 refused")
    sees(page, "Retried: 1 record delivered")
    follow(page, "Review them")
    sees(page, "P19")
    page.get_by_role("button", name="Deactivate 5 records").dblclick()
    sees(page, "Approved: 5 records deactivated")
    sees(page, "Complete, with 1 record to mend")


def start_and_stop(page: Page) -> None:
    os.remove("feed.csv.done")
    press(page, "Run now")
    sees(page, "Waiting for its file")
    # The page is refreshed between the press and the release.
    page.get_by_role("button", name="Stop").hover()
    page.mouse.down()
    for _ in range(2):
        page.wait_for_event("requestfinished")
    page.mouse.up()
    sees(page, "Stopped by integration")
    follow(page, "Activity")
    expect(page.get_by_role("row").filter(has_text="integration")).to_have_count(5)


def main() -> None:
    port = start_tls_proxy(sys.argv[1])
    with browser("--host-resolver-rules=MAP sync.example 127.0.0.1", "--no-proxy-server") as page:
        page.goto(f"https://sync.example:{port}/")
        open_the_job(page, "catalogue")
        expect(page.get_by_role("button", name="Run now")).to_have_count(0)
        find_an_error(page)
        press(page, "Log out")
        open_the_job(page, "integration")
        mend_the_night(page)
        start_and_stop(page)


if __name__ == "__main__":
    main()
