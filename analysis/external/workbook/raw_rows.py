"""Reads the sources into one frame."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import polars as pl

from runner.analysis.errors import UserError
from runner.analysis.external.readers import formats
from runner.analysis.external.readers.entry import Entry
from runner.analysis.external.workbook.columns import BLANK, DATES, FILE, TEXT
from runner.analysis.external.workbook.csv_file import LINE, CsvHeader, find_header, read_cells
from runner.analysis.external.workbook.dynamo_rows import dynamo_rows
from runner.analysis.external.workbook.keys import with_columns_present
from runner.analysis.external.workbook.ledger import Ledger, Skipped
from runner.analysis.external.workbook.sources import ResultFile
from runner.analysis.external.workbook.spellings import typed

# When its file was written, and then its place in that file.
WRITTEN = "_written"
_HEAD = 4 * 10**6
_OF_EXPORTS = ("DATE", "METRIC", "exporter", "suite", "value")


@dataclass(frozen=True)
class RowReader:
    """With `forgiving`, a damaged file is skipped like one that holds no results."""

    say: Callable[[str], None]
    day_first: bool | None
    forgiving: bool
    ledger: Ledger = field(default_factory=Ledger)

    def results(self, sources: Sequence[ResultFile]) -> pl.DataFrame:
        frames, logs = [], []
        for source in sorted(sources, key=lambda source: source.modified):
            with self._accounting(source):
                if header := find_header(source.text(_HEAD)):
                    frames.append(self._results(source, header))
                else:
                    logs.append((source, self._dynamo_entries(source)))
        if logs:
            frames.append(dynamo_rows(logs, self.ledger))
        return self._joined(frames, "results")

    def exports(self, sources: Sequence[ResultFile]) -> pl.DataFrame:
        """Long simple exports. The `date` rows have no number, and say what DATE says."""
        frames = []
        for source in sorted(sources, key=lambda source: source.modified):
            with self._accounting(source):
                header = find_header(source.text(_HEAD))
                lacking = [name for name in _OF_EXPORTS if not header or name not in header.names]
                if lacking or not header:
                    raise Skipped(f"it is no long export: it lacks {', '.join(lacking)}")
                cells = self._cells(source, header, _OF_EXPORTS)
                cells = cells.with_columns(value=pl.when(pl.col("METRIC") != "date").then("value"))
                rows = typed(cells, str(source), self.day_first, self.ledger)
                frames.append(rows.with_columns(pl.lit(str(source)).alias(FILE)))
        return self._joined(frames, "simple exports")

    @contextmanager
    def _accounting(self, source: ResultFile) -> Iterator[None]:
        self.say(f"reading {source}")
        self.ledger.files += 1
        rows = self.ledger.rows
        try:
            yield
        except (Skipped, UserError) as error:
            if isinstance(error, UserError) and not self.forgiving:
                raise
            self.ledger.skipped[str(source)], self.ledger.rows = str(error), rows

    def _cells(self, source: ResultFile, header: CsvHeader, needed: Sequence[str]) -> pl.DataFrame:
        text = unicodedata.normalize("NFC", source.text())
        cells = read_cells(text, header, str(source), self.ledger)
        if cells.is_empty():
            raise Skipped("it has no rows")
        # What guards a formula in our own CSVs is not part of the text.
        texts = pl.col(list(filter(TEXT.fullmatch, cells.columns)))
        unguarded = cells.with_columns(texts.str.replace(r"^'([-=+@])", "$1"))
        return with_columns_present(unguarded, needed)

    def _results(self, source: ResultFile, header: CsvHeader) -> pl.DataFrame:
        if "METRIC" in header.names:
            raise Skipped("it is a simple export, which --history reads")
        cells = self._cells(source, header, ["model_name", "suite", *DATES])
        rows = typed(cells, str(source), self.day_first, self.ledger)
        day = pl.coalesce(DATES)
        rows = rows.with_columns(DATE=day.fill_null(day.max()))
        if rows["DATE"].null_count():
            raise Skipped("it has no DATE")
        if "suite" not in header.names:
            self.ledger.notes.append(f"{source} has no suite column, so its suite is {BLANK}")
            rows = rows.with_columns(suite=pl.lit(BLANK))
        return rows if FILE in rows.columns else rows.with_columns(pl.lit(str(source)).alias(FILE))

    def _dynamo_entries(self, source: ResultFile) -> list[Entry]:
        try:
            with source.open() as file:
                entries = formats.read_file(file, str(source), "dynamo", self.ledger.notes.append)
        except formats.Unrecognised:
            entries = []
        except UserError as error:
            raise UserError(f"{source}: {error}") from None
        if entries:
            return entries
        reason = "it is no CSV with a model_name column, and no dynamo benchmark's log or CSV"
        if source.named and source.path.suffix.lower() != ".csv":
            raise UserError(f"{source}: {reason}")
        raise Skipped(reason if source.size else "it is empty")

    def _joined(self, frames: list[pl.DataFrame], wanted: str) -> pl.DataFrame:
        if not frames:
            raise UserError("; ".join([f"no file holds {wanted}", *self.ledger.lines[:5]]))
        rows = pl.concat(frames, how="diagonal_relaxed", rechunk=True)
        untyped = pl.col(pl.Null).cast(pl.String)
        return rows.drop(LINE, WRITTEN, strict=False).with_columns(untyped).with_row_index(WRITTEN)
