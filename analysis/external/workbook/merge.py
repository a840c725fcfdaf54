"""What `runner aggregate` does. Each function returns the text for the terminal."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner.analysis.errors import UserError
from runner.analysis.external.workbook import exports, history, keys
from runner.analysis.external.workbook.baseline import BaselineComparison
from runner.analysis.external.workbook.columns import BLANK, FILE, REQUESTED
from runner.analysis.external.workbook.correlations import correlations
from runner.analysis.external.workbook.figures import summarise
from runner.analysis.external.workbook.filters import Clause
from runner.analysis.external.workbook.model_rows import ModelRows, cleaned
from runner.analysis.external.workbook.printed import changes_text, summary_text
from runner.analysis.external.workbook.raw_rows import RowReader
from runner.analysis.external.workbook.sheets import all_sheets
from runner.analysis.external.workbook.sources import ResultFile, find_sources
from runner.analysis.external.workbook.subsets import subsets
from runner.analysis.external.workbook.xlsx import write_workbook
from runner.analysis.text import units
from runner.analysis.text.tables import paragraph, text_table


@dataclass(frozen=True)
class MergeRequest:
    output: Path
    inputs: Sequence[str]
    exclude: Sequence[int]
    clauses: Sequence[Clause]
    skip_keys: Sequence[str]
    recent: bool
    day_first: bool | None
    forgiving: bool
    baseline: str
    threshold: float
    save_raw: Path | None
    export_simple: Path | None
    export_correlations: Path | None
    broken: bool
    limits: Mapping[str, float]
    warn: Callable[[str], None]
    progress: Callable[[str], None]

    @property
    def side_outputs(self) -> list[Path]:
        return list(filter(None, (self.save_raw, self.export_simple, self.export_correlations)))

    def reader(self) -> RowReader:
        return RowReader(self.progress, self.day_first, self.forgiving)

    def sources(self) -> list[ResultFile]:
        if self.output.suffix.lower() != ".xlsx":
            raise UserError(f"the workbook comes first, and ends in .xlsx, unlike {self.output}")
        for path in (self.output, *self.side_outputs):
            if path.is_dir() or not path.parent.is_dir():
                problem = "it is a folder" if path.is_dir() else "its folder does not exist"
                raise UserError(f"cannot write {path}: {problem}")
        return find_sources(self.inputs, self.exclude)


def aggregate(job: MergeRequest) -> str:
    if job.exclude and job.baseline:
        raise UserError("--exclude numbers the inputs, and so does not go with --baseline")
    merged = _model_rows(job, job.sources(), job.recent)
    old = _model_rows(job, find_sources([job.baseline]), recent=False) if job.baseline else None
    parts = list(subsets(merged, job.broken, job.limits, job.warn))
    for line in merged.ledger.lines:
        job.warn(line)

    summary = summarise(merged)
    sheets, printed = all_sheets(merged, summary), [summary_text(summary)]
    if old:
        for line in old.ledger.lines:
            job.warn(f"baseline: {line}")
        against, first = BaselineComparison(merged, old, job.threshold), next(sheets)
        sheets = itertools.chain([first], against.differences(summary), sheets, against.copies())
        printed.append(changes_text(against.changes))
    books = {job.output: sheets}
    for name, part in parts:
        books[job.output.with_suffix(f".{name}.xlsx")] = all_sheets(part, summarise(part))
    if job.export_correlations:
        books[job.export_correlations] = correlations(merged)
    for path, book in books.items():
        job.progress(f"writing {path}")
        write_workbook(path, book, job.warn)
    if job.save_raw:
        exports.save_raw(job.save_raw, merged)
    if job.export_simple:
        exports.export_simple(job.export_simple, merged, summary, job.warn)
    written = ", ".join(map(str, dict.fromkeys([*books, *job.side_outputs])))
    return "\n\n".join([*printed, paragraph(f"{merged.ledger.totals}; wrote {written}")])


def _model_rows(job: MergeRequest, sources: list[ResultFile], recent: bool) -> ModelRows:
    reader = job.reader()
    rows = reader.results(sources)
    used = set(rows[FILE].unique())
    originals = {source.path.resolve() for source in sources if str(source) in used}
    for path in job.side_outputs:
        if path.resolve() in originals:
            raise UserError(f"{path} is an input, and would be overwritten")
    return cleaned(rows, job.clauses, job.skip_keys, recent, reader.ledger)


def chart_history(job: MergeRequest, pages: Sequence[str]) -> str:
    history.check_pages(pages)
    reader = job.reader()
    points = history.points(reader.exports(job.sources()), job.clauses, reader.ledger)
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
        if number not in job.exclude:
            holds = _contents(source, replace(job.reader(), forgiving=True))
            date, size = f"{source.modified:%Y-%m-%d %H:%M}", units.size(source.size)
            lines.append([str(number), date, size, f"{source} ({holds})"])
    return text_table(["#", "date", "size", "file"], lines)


def _contents(source: ResultFile, reader: RowReader) -> str:
    try:
        rows = keys.normalised(reader.results([source]))
    except UserError:
        return reader.ledger.skipped[str(source)]
    listed = ("dynamic", "exporter", "suite", "opt_patterns")
    columns = (rows[name].fill_null(REQUESTED.get(name, BLANK)) for name in listed)
    return "; ".join(f"{column.name}: {keys.distinct(column)}" for column in columns)
