"""Fills a template in `page/`. A page holds its own script and data, and so works offline."""

import base64
import json
import zlib
from pathlib import Path
from typing import Any

import jinja2

from runner.analysis.text.tables import printable


def render_page(template: str, data: object, **values: Any) -> str:
    """`data` is for the page's script, and `values` are for the template."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("page")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    return templates.get_template(template).render(data=_packed(data), **values)


def _packed(data: object) -> str:
    """A fifth of the size of the JSON, which matters since every night keeps a page."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(zlib.compress(text.encode())).decode()
