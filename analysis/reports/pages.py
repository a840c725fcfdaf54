"""Fills a template in `page/`. A page holds its own chart library, and so works offline."""

import importlib.util
from pathlib import Path
from typing import Any

import jinja2

from analysis.text.tables import printable


def render_page(template: str, **values: Any) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("page")),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    return templates.get_template(template).render(plotly=_plotly(), **values)


def _plotly() -> str:
    """Only the script that the package ships: importing it would take longer than the report."""
    spec = importlib.util.find_spec("plotly")
    if not (spec and spec.origin):
        raise ModuleNotFoundError(name="plotly")
    return Path(spec.origin).with_name("package_data").joinpath("plotly.min.js").read_text("utf-8")
