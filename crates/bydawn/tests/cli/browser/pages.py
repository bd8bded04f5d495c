"""Chromium on the console's pages. console.rs runs the scripts beside this one in its site, with the console's address."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import ConsoleMessage, Page, expect, sync_playwright

PHONE = {"width": 360, "height": 740}


@contextmanager
def browser(*arguments: str) -> Iterator[Page]:
    """Fails if a page logs an error, other than the status of a form that is shown again."""
    complaints: list[str] = []

    def listen(message: ConsoleMessage) -> None:
        if message.type == "error" and "status of 422" not in message.text and "status of 401" not in message.text:
            complaints.append(message.text)

    with sync_playwright() as playwright:
        program = os.environ.get("BYDAWN_TEST_CHROMIUM", "/usr/bin/chromium")
        page = playwright.chromium.launch(executable_path=program, args=arguments).new_page(ignore_https_errors=True)
        page.set_default_timeout(60_000)
        page.on("console", listen)
        page.on("pageerror", lambda error: complaints.append(error.message))
        yield page
    assert not complaints, complaints


def follow(page: Page, link: str) -> None:
    page.get_by_role("link", name=link, exact=True).first.click()


def press(page: Page, button: str) -> None:
    page.get_by_role("button", name=button, exact=True).click()


def fill(page: Page, label: str, text: str) -> None:
    page.get_by_role("textbox", name=label).or_(page.get_by_role("combobox", name=label, exact=True)).fill(text)


def sees(page: Page, text: str) -> None:
    """Also checks that the page fits its window, and shows no markup of a message."""
    expect(page.locator("main")).to_contain_text(text, timeout=60_000)
    page.wait_for_load_state()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), f"{page.url} is too wide"
    assert "`" not in page.locator("main").inner_text(), page.locator("main").inner_text()


def log_in(page: Page, name: str) -> None:
    """By keyboard alone."""
    expect(page.get_by_label("Name")).to_be_focused()
    page.keyboard.type(name)
    page.keyboard.press("Tab")
    page.keyboard.type("open sesame\n")
