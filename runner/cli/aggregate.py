from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from runner.analysis.errors import UserError
from runner.analysis.text import parsers
from runner.cli.terminal import emit, say


def _flag(name: str, metavar: str, help: str) -> Any:
    """In both spellings."""
    names = dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"])
    return Option(*names, metavar=metavar, help=help, show_default=False)


def aggregate(
    output: Annotated[
        Path, Argument(parser=parsers.path, metavar="OUT.xlsx", help="The workbook to write.")
    ],
    inputs: Annotated[
        list[str], Argument(metavar="INPUT...", help="CSVs, zips, dynamo logs, folders or globs.")
    ],
    filter_in: Annotated[
        str, _flag("filter_in", "COL:A;B/COL:C", "Keep rows that meet every clause.")
    ] = "",
    filter_out: Annotated[str, _flag("filter_out", "COL:A;B", "Drop rows that meet any.")] = "",
    skip_keys: Annotated[str, _flag("skip_keys", "A,B", "These split no configuration.")] = "",
    recent: Annotated[bool, Option(help="Keep each model's latest run.")] = False,
    exclude: Annotated[str, _flag("exclude", "0,3", "Leave out the files of these numbers.")] = "",
    listing: Annotated[bool, Option("--list/--no-list", help="Only number the files.")] = False,
    baseline: Annotated[str, _flag("baseline", "FILE", "Earlier results to compare with.")] = "",
    threshold: Annotated[str, _flag("threshold", "5%", "Smaller changes are not listed.")] = "5%",
    save_raw: Annotated[str, _flag("save_raw", "F.csv", "Write the cleaned rows.")] = "",
    export_simple: Annotated[str, _flag("export_simple", "F.csv", "Write the figures.")] = "",
    export_correlations: Annotated[
        str, _flag("export_correlations", "F.xlsx", "Write head-to-head counts.")
    ] = "",
    broken: Annotated[str, _flag("broken", "1", "A workbook per exporter of failed runs.")] = "0",
    disc: Annotated[float, _flag("disc", "X", "The same of discrepancies above X.")] = 1e9,
    slow: Annotated[float, _flag("slow", "X", "The same of speed-ups below X.")] = 1e9,
    fast: Annotated[float, _flag("fast", "X", "The same of speed-ups above X.")] = 1e9,
    slow_script: Annotated[float, _flag("slow_script", "X", "--slow, against TorchScript.")] = 1e9,
    fast_script: Annotated[float, _flag("fast_script", "X", "--fast, against TorchScript.")] = 1e9,
    history: Annotated[bool, Option(help="Chart simple exports over time.")] = False,
    pages: Annotated[str, _flag("pages", "A,B", "With --history: only these topics.")] = "",
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, _flag("date_order", "dmy|mdy", "How to read 01/02/2024.")
    ] = None,
    quiet: Annotated[str, _flag("quiet", "1", "Skip a damaged file with a warning.")] = "0",
    verbose: Annotated[int, _flag("verbose", "N", "1 shows progress; 2 also saves the rows.")] = 0,
) -> None:
    """Merge the result files of benchmarks over models into one workbook."""
    from runner.analysis.external.workbook import merge
    from runner.analysis.external.workbook.filters import Filters
    from runner.analysis.external.workbook.model_rows import Choice
    from runner.analysis.external.workbook.subsets import OFF
    from runner.analysis.text.tables import printable

    if not all(each.isdecimal() for each in _listed(exclude)):
        raise UserError(f"--exclude takes file numbers such as 0,3, not {exclude!r}; see --list")
    limits = {
        "disc": disc,
        "slow": slow,
        "fast": fast,
        "slow_script": slow_script,
        "fast_script": fast_script,
    }
    for flag in (name for name, limit in limits.items() if OFF <= limit < 1e9):
        say(f"warning: --{flag} acts only below {OFF}")
    raw = save_raw or (f"{output}.raw.csv" if verbose > 1 else "")
    request = merge.MergeRequest(
        output,
        inputs,
        Choice(Filters.parse(filter_in, filter_out), _listed(skip_keys), recent),
        warn=lambda text: say(f"warning: {printable(text)}"),
        progress=lambda text: say(printable(text)) if verbose else None,
        exclude=[int(each) for each in _listed(exclude)],
        day_first=date_order == "dmy" if date_order else None,
        forgiving=parsers.switch(quiet, "--quiet"),
        baseline=baseline or None,
        threshold=parsers.threshold(threshold),
        save_raw=Path(raw) if raw else None,
        export_simple=Path(export_simple) if export_simple else None,
        export_correlations=Path(export_correlations) if export_correlations else None,
        broken=parsers.switch(broken, "--broken"),
        limits=limits,
    )
    if listing:
        emit(merge.list_files(request) + "\n")
    elif history:
        emit(merge.chart_history(request, _listed(pages)) + "\n")
    else:
        emit(merge.aggregate(request) + "\n")


def _listed(text: str) -> list[str]:
    return [each.strip() for each in text.split(",") if each.strip()]
