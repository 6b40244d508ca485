"""Reading a report back, and names that would do harm if they were not kept as text."""

import base64
import json
from collections import defaultdict
from html.parser import HTMLParser

import numpy as np

AWKWARD_NAMES = ["</script><img src=x onerror=window.ran=1>", "=1+1", '<a href="#x">[b]$x$ %{y}</a>\x1b[31m']


class Page(HTMLParser):
    """A report's text, section titles, tags, charts and tables. The last two go by title, or else by section."""

    def __init__(self, path):
        super().__init__()
        self.sections, self.tags, self.text = [], set(), ""
        self.charts, self.tables = defaultdict(list), defaultdict(list)
        self._open, self._title = None, ""
        source = path.read_text(encoding="utf-8")
        self.feed(source[: source.index("</main>")])

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self._open = tag if tag != "span" else self._open
        if tag == "figure":
            self._title = self.sections[-1]
        elif tag == "tr":
            self.tables[self._title].append([])

    def handle_endtag(self, tag):
        self._open = None

    def handle_data(self, data):
        if self._open == "script":
            self.charts[self._title].append(json.loads(data)["data"])
        elif self._open != "style":
            self.text += data
        if self._open == "h2":
            self.sections.append(data)
        elif self._open == "h3":
            self._title = data
        elif self._open in ("td", "th"):
            self.tables[self._title][-1].append(data)

    def cell(self, table, row, column):
        header, *rows = self.tables[table]
        return next(cells for cells in rows if cells[0] == row)[header.index(column)]


def unpacked(array):
    return np.frombuffer(base64.b64decode(array["bdata"]), array["dtype"])
