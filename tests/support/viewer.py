"""A real `memkit web` process, read with a plain HTTP client or with Chromium."""

import html
import http.client
import re
import shutil
import subprocess
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import parse_qs, urlencode, urlsplit

from support.machine import MEMKIT, OUTER_ENV

_QUIET = (
    "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
)


class Page(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    html: str

    @property
    def text(self):
        return _text_of(self.html.partition("<main")[2].partition(">")[2] or self.html)

    @property
    def links(self):
        """The text and address of each."""
        found = re.findall(r'<a [^>]*?href="([^"]*)"[^>]*>(.*?)</a>', self.html, re.DOTALL)
        return [(_text_of(inner), html.unescape(address)) for address, inner in found]

    def link(self, words):
        return next(address for text, address in self.links if words in text)


def _text_of(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", markup)).split())


class Viewer:
    def __init__(self, process):
        self.process, self.link = process, process.stdout.readline().strip()
        found = re.fullmatch(r"(http://127\.0\.0\.1:(\d+))/\?key=(\w+)", self.link)
        assert found, self.link
        self.origin, self.port, self.key = found[1], int(found[2]), found[3]

    def address(self, path, /, **parameters):
        return f"{path}?{urlencode({'key': self.key} | parameters)}"

    def fetch(self, address, method="GET", headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, urlsplit(address)._replace(fragment="").geturl(), None, headers or {})
            response = connection.getresponse()
            return Page(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def open(self, path, status=200, **parameters):
        page = self.fetch(self.address(path, **parameters))
        assert page.status == status, page.text
        return page

    def crawl(self):
        """By address, one page for each path and set of parameters, and each that a tripwire leads to."""
        pages, shapes = {}, set()
        waiting = [("", self.address("/")), ("", self.address("/search", q="tripwire"))]
        for text, address in waiting:
            parts = urlsplit(address)
            shape = (parts.path.split("/")[1], *sorted(parse_qs(parts.query)))
            if address not in pages and (shape not in shapes or "tripwire" in text):
                shapes.add(shape)
                pages[address] = self.fetch(address)
                links = [(text, link.partition("#")[0]) for text, link in pages[address].links]
                waiting += [
                    (text, link) for text, link in links if link[:1] == "/" and "&project=" not in link
                ]
        return pages

    def click(self, page, words):
        reached = self.fetch(page.link(words))
        assert reached.status == 200, reached.text
        return reached


@contextmanager
def viewer(machine, cwd=None):
    command = [MEMKIT, "web", "--port", "0", "--no-browser"]
    options = {"cwd": cwd or machine.home, "env": machine.env, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **options) as process:
        try:
            yield Viewer(process)
        finally:
            process.kill()


@contextmanager
def chromium(machine):
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium", path=OUTER_ENV.get("PATH"))
    assert program, "Chromium is not on PATH: run ci/setup/chromium."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET.split(), env=machine.env)
        try:
            yield browser
        finally:
            browser.close()
