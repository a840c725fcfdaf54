"""Reports of what the readers give. A format is a function from entries to text."""

from collections.abc import Callable, Sequence

from runner.analysis.errors import UserError
from runner.analysis.external.configurations import separated
from runner.analysis.external.readers.entry import Entry
from runner.analysis.external.reports import dynamo, fai_pep, listing, overview, tf_tables

FORMATS: dict[str, Callable[[Sequence[Entry]], str]] = {
    "text": overview.render,
    "json": listing.as_json,
    "csv": listing.as_csv,
    "markdown": listing.as_markdown,
    "dynamo-csv": dynamo.as_csv,
    "tf-tables": tf_tables.render,
    "fai-pep": fai_pep.render,
}
# A conventional report covers one producer.
_ONLY = {"dynamo-csv": "dynamo", "tf-tables": "tf_cnn_benchmarks", "fai-pep": "glow"}


def check_format(name: str) -> None:
    if name not in FORMATS:
        raise UserError(f"unknown format {name!r}; the formats are {', '.join(FORMATS)}")


def render(entries: Sequence[Entry], name: str, warn: Callable[[str], None]) -> str:
    shown = [entry for entry in entries if entry.producer == _ONLY.get(name, entry.producer)]
    if entries and not shown:
        found = entries[0].producer
        raise UserError(f"{name} is for {_ONLY[name]} results, and these are from {found}")
    if left_out := len(entries) - len(shown):
        warn(f"{left_out} results are not from {_ONLY[name]}, so {name} leaves them out")
    # Reports for people, and tables that take a mean, keep configurations apart.
    if name in ("text", "markdown", "tf-tables"):
        [shown], _ = separated(shown)
    return FORMATS[name](shown)
