"""Fills a template in `page/`. A page holds its own chart library, and so works offline."""

from pathlib import Path
from typing import Any

import jinja2

from analysis.text.tables import printable


def render_page(template: str, **values: Any) -> str:
    from plotly.offline import get_plotlyjs

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("page")),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    return templates.get_template(template).render(plotly=get_plotlyjs(), **values)
