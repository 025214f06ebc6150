"""The real `labbook ui`, and the system's Chromium."""

import shutil
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

from tests.driver import LABBOOK

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


class Site:
    def __init__(self, process):
        self.process = process
        self.address = process.stdout.readline().strip()
        parts = urlsplit(self.address)
        self.origin, self.port, self.query = f"http://{parts.netloc}", parts.port, parts.query

    def url(self, path):
        return f"{self.origin}{path}{'&' if '?' in path else '?'}{self.query}"


@contextmanager
def served(root, flags=("--no-browser",)):
    with subprocess.Popen(
        [*LABBOOK, "ui", *flags], cwd=root, stdout=subprocess.PIPE, encoding="utf-8"
    ) as process:
        try:
            yield Site(process)
        finally:
            process.terminate()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        # No name resolves, so a page that needed the network would show it.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[offline])
        try:
            yield browser
        finally:
            browser.close()
