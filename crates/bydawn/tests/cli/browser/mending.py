"""On a phone: one error is corrected in a form and one in a file, and the run that delivers them is undone."""

import csv
import sys

from pages import PHONE, browser, fill, follow, log_in, press, sees
from playwright.sync_api import Page


def correct_in_the_form(page: Page) -> None:
    follow(page, "To mend")
    sees(page, "M-25 Pump 25")
    page.get_by_role("checkbox", name="Tick M-45").check()
    fill(page, "Assign to", "Purchasing")
    press(page, "Assign ticked")
    sees(page, "Assigned 1 record to Purchasing")
    page.get_by_text("Correct Price").first.click()
    fill(page, "Right value", "about 25")
    fill(page, "Reason", "From the price list")
    press(page, "Check and save")
    sees(page, "Not saved: Price of M-25 Pump 25")
    fill(page, "Right value", "25.25")
    press(page, "Check and save")
    sees(page, "Checked and saved")


def correct_in_a_file(page: Page) -> None:
    with page.expect_download() as download:
        follow(page, "Download CSV")
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    rows[1]["corrected Price"] = "45.25"
    with open("filled.csv", "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0].keys())
        writer.writeheader()
        writer.writerows(rows)
    follow(page, "Corrections")
    page.get_by_label("File").set_input_files("filled.csv")
    fill(page, "Reason", "Filled in by purchasing")
    press(page, "Check and save")
    sees(page, "Took 1 correction from filled.csv")


def deliver_and_undo(page: Page) -> None:
    press(page, "Run now")
    sees(page, "Complete, with nothing to mend")
    page.locator(".facts a").first.click()
    sees(page, "2 records corrected")
    follow(page, "See what it changed")
    sees(page, "Added 2")
    page.go_back()
    follow(page, "Undo…")
    press(page, "Undo run 2")
    sees(page, "The last run was undone")


def main() -> None:
    with browser() as page:
        page.set_viewport_size(PHONE)
        page.goto(f"http://{sys.argv[1]}/")
        log_in(page, "integration")
        sees(page, "1 job needs attention")
        page.locator(".name a").click()
        correct_in_the_form(page)
        correct_in_a_file(page)
        deliver_and_undo(page)


if __name__ == "__main__":
    main()
