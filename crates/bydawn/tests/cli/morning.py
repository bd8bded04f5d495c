"""A morning in the console, in Chromium. Run by console.rs, in its site, with the console's address."""

import csv
import os
import sqlite3
import sys
from contextlib import closing

from playwright.sync_api import ConsoleMessage, Page, expect, sync_playwright


def follow(page: Page, link: str) -> None:
    page.get_by_role("link", name=link, exact=True).click()


def press(page: Page, button: str) -> None:
    page.get_by_role("button", name=button, exact=True).click()


def sees(page: Page, text: str) -> None:
    expect(page.locator("main")).to_contain_text(text, timeout=60_000)


def log_in(page: Page, name: str) -> None:
    """By keyboard alone."""
    expect(page.get_by_label("Name")).to_be_focused()
    page.keyboard.type(name)
    page.keyboard.press("Tab")
    page.keyboard.type("open sesame\n")
    sees(page, "1 job needs attention")
    follow(page, "job ›")


def find_an_error(page: Page) -> None:
    follow(page, "To mend")
    page.get_by_role("searchbox").fill("p07")
    press(page, "Search")
    sees(page, "<b>ask</b>")
    expect(page.locator("article")).to_have_count(1)
    page.get_by_text("Note and owner").click()
    page.get_by_label("Owner").fill("Pricing")
    page.get_by_label("Note").fill("Asked the supplier")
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
    follow(page, "Summary")
    press(page, "Retry 1 refused")
    sees(page, "Retry")
    follow(page, "Review them")
    sees(page, "P19")
    press(page, "Deactivate 5 records")
    sees(page, "Complete, with 1 record to mend")


def start_and_stop(page: Page) -> None:
    os.remove("feed.csv.done")
    press(page, "Run now")
    sees(page, "Waiting for its file")
    press(page, "Stop")
    sees(page, "Stopped by integration")
    follow(page, "Activity")
    expect(page.get_by_role("row").filter(has_text="integration")).to_have_count(5)


def main() -> None:
    complaints: list[str] = []

    def listen(message: ConsoleMessage) -> None:
        if message.type == "error":
            complaints.append(message.text)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=os.environ.get("BYDAWN_TEST_CHROMIUM", "/usr/bin/chromium")
        )
        page = browser.new_page()
        page.set_default_timeout(60_000)
        page.on("console", listen)
        page.goto(sys.argv[1])
        log_in(page, "catalogue")
        expect(page.get_by_role("button", name="Run now")).to_have_count(0)
        find_an_error(page)
        press(page, "Log out")
        log_in(page, "integration")
        mend_the_night(page)
        start_and_stop(page)
    assert not complaints, complaints


if __name__ == "__main__":
    main()
