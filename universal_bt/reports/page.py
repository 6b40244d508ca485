"""Sections as one HTML page, with plotly.js and the styles inside it."""

from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

from ..text import printable
from .section import PALETTE, Section, Styles

_AXIS = {
    "automargin": True,
    "gridcolor": "#eef1f5",
    "linecolor": "#cbd5e1",
    "zerolinecolor": "#cbd5e1",
    "ticks": "",
    "ticklabelstandoff": 4,
    "title": {"standoff": 8, "font": {"size": 12}},
}
THEME: dict[str, Any] = {
    "layout": {
        "font": {"family": "Segoe UI, Helvetica Neue, Roboto, Arial, sans-serif", "size": 12, "color": "#475569"},
        "colorway": PALETTE,
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "traceorder": "normal"},
        "hoverlabel": {"bgcolor": "white", "bordercolor": "#cbd5e1", "namelength": 40, "font": {"color": "#0f172a"}},
        "xaxis": _AXIS | {"showgrid": False, "showline": True, "zeroline": False},
        "yaxis": _AXIS,
    }
}
"""A plotly template."""


def render_page(title: str, subtitle: str, sections: Iterable[Section], styles: Styles) -> bytes:
    """The page, without the sections that are empty. `styles` gives a swatch to each name that heads a row or a tab."""
    shown = [section for section in sections if section.blocks]
    page = template("page.html").render(title=title, subtitle=subtitle, sections=shown, styles=styles, theme=THEME)
    # plotly.js is most of the file, so it goes in as the bytes that it is.
    before, after = page.encode(errors="replace").split(b"<!-- plotly.js -->")
    library = (files("plotly") / "package_data" / "plotly.min.js").read_bytes()
    return b"".join([before, b"<script>", library, b"</script>", after])


def template(name: str) -> jinja2.Template:
    return _environment().get_template(name)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "default": lambda value: value.tolist()}
    return environment
