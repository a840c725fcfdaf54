"""What `runner aggregate` does. Each function returns the text for the terminal."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from runner.analysis.errors import UserError
from runner.analysis.external.workbook import exports, history, keys
from runner.analysis.external.workbook.baseline import BaselineComparison
from runner.analysis.external.workbook.columns import BLANK, FILE, REQUESTED
from runner.analysis.external.workbook.correlations import correlations
from runner.analysis.external.workbook.figures import summarise
from runner.analysis.external.workbook.ledger import Ledger
from runner.analysis.external.workbook.model_rows import Choice, ModelRows, cleaned
from runner.analysis.external.workbook.printed import changes_text, summary_text
from runner.analysis.external.workbook.raw_rows import RowReader
from runner.analysis.external.workbook.sheets import all_sheets
from runner.analysis.external.workbook.sources import Source, find_sources
from runner.analysis.external.workbook.subsets import subsets
from runner.analysis.external.workbook.xlsx import write_workbook
from runner.analysis.text import units
from runner.analysis.text.tables import paragraph, text_table


@dataclass(frozen=True)
class MergeRequest:
    output: Path
    inputs: Sequence[str]
    choice: Choice
    warn: Callable[[str], None]
    progress: Callable[[str], None]
    exclude: Sequence[int] = ()
    day_first: bool | None = None
    forgiving: bool = False
    baseline: str | None = None
    threshold: float = 0.05
    save_raw: Path | None = None
    export_simple: Path | None = None
    export_correlations: Path | None = None
    broken: bool = False
    limits: Mapping[str, float] = field(default_factory=dict)

    def reader(self) -> RowReader:
        return RowReader(Ledger(), self.progress, self.day_first, self.forgiving)

    def sources(self) -> list[Source]:
        if self.output.suffix.lower() != ".xlsx":
            raise UserError(f"the workbook comes first, and ends in .xlsx, unlike {self.output}")
        for each in (self.output, self.save_raw, self.export_simple, self.export_correlations):
            if each and (each.is_dir() or not each.parent.is_dir()):
                problem = "it is a folder" if each.is_dir() else "its folder does not exist"
                raise UserError(f"cannot write {each}: {problem}")
        return find_sources(self.inputs, self.exclude)


def aggregate(job: MergeRequest) -> str:
    if job.exclude and job.baseline:
        raise UserError("--exclude numbers the inputs, and so does not go with --baseline")
    merged, against = _model_rows(job, job.sources(), job.choice), None
    if job.baseline:
        old = _model_rows(job, find_sources([job.baseline]), replace(job.choice, recent=False))
        against = BaselineComparison(merged, old, job.threshold)
    parts = list(subsets(merged, job.broken, job.limits))
    for line in merged.ledger.lines:
        job.warn(line)
    for line in against.old.ledger.lines if against else ():
        job.warn(f"baseline: {line}")

    summary = summarise(merged)
    sheets = all_sheets(merged, summary)
    if against:
        first = list(itertools.islice(sheets, 1))
        sheets = itertools.chain(first, against.differences(summary), sheets, against.copies())
    books = {job.output: sheets}
    for name, part in parts:
        books[job.output.with_suffix(f".{name}.xlsx")] = all_sheets(part, summarise(part))
    if job.export_correlations:
        books[job.export_correlations] = correlations(merged)
    for path, own in books.items():
        job.progress(f"writing {path}")
        write_workbook(path, own, job.warn)
    if job.save_raw:
        exports.save_raw(job.save_raw, merged)
    if job.export_simple:
        exports.export_simple(job.export_simple, merged, summary, job.warn)
    written = [*books, *filter(None, (job.save_raw, job.export_simple))]
    closing = paragraph(f"{merged.ledger.totals}; wrote {', '.join(map(str, written))}")
    changes = [changes_text(against.changes)] if against else []
    return "\n\n".join([summary_text(summary), *changes, closing])


def _model_rows(job: MergeRequest, sources: list[Source], choice: Choice) -> ModelRows:
    reader = job.reader()
    rows = reader.results(sources)
    used = set(rows[FILE].unique())
    originals = {each.path.resolve() for each in sources if str(each) in used}
    for each in (job.save_raw, job.export_simple, job.export_correlations):
        if each and each.resolve() in originals:
            raise UserError(f"{each} is an input, and would be overwritten")
    return cleaned(rows, choice, reader.ledger)


def chart_history(job: MergeRequest, pages: Sequence[str]) -> str:
    history.check_pages(pages)
    reader = job.reader()
    points = history.points(reader.exports(job.sources()), job.choice.filters, reader.ledger)
    for line in reader.ledger.lines:
        job.warn(line)
    write_workbook(job.output, history.history_sheets(points, pages), job.warn)
    days = points["DATE"].unique().sort()
    span = f"{units.plural(len(days), 'day')} from {days[0]} to {days[-1]}"
    return paragraph(f"{span}; {reader.ledger.totals}; wrote {job.output}")


def list_files(job: MergeRequest) -> str:
    """Nothing is written, so the workbook may be left out."""
    first = [str(job.output)] if job.output.suffix != ".xlsx" and job.output.exists() else []
    lines = []
    for number, source in enumerate(find_sources([*first, *job.inputs])):
        reader = replace(job.reader(), forgiving=True)
        try:
            rows = keys.normalised(reader.results([source]))
            listed = ("dynamic", "exporter", "suite", "opt_patterns")
            columns = (rows[each].fill_null(REQUESTED.get(each, BLANK)) for each in listed)
            holds = "; ".join(f"{each.name}: {', '.join(each.unique().sort())}" for each in columns)
        except UserError:
            holds = reader.ledger.skipped[str(source)]
        date, size = f"{source.modified:%Y-%m-%d %H:%M}", units.size(source.size)
        if number not in job.exclude:
            lines.append([str(number), date, size, f"{source} ({holds})"])
    return text_table(["#", "date", "size", "file"], lines)
