"""What tests read off a page in a browser."""

import re

HOSTILE = "</script><img src=x onerror='window.pwned=1'><a href='x'>"


def points(page, kind="points"):
    """Where the chart has its points, in pixels from its corner."""
    paths = page.locator(f".chart .{kind}").evaluate_all("all => all.map(e => e.getAttribute('d'))")
    return [(float(x), float(y)) for x, y in re.findall(r"M([\d.]+) ([\d.]+)h0", "".join(paths))]


def labels(page, axis):
    return page.locator(f".chart text.{axis}").all_text_contents()


def scrolls_sideways(page):
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def ran_markup(page):
    return bool(page.evaluate("window.pwned") or page.locator("img, a[href=x]").count())
