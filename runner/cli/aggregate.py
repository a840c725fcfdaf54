from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from runner.analysis.errors import UserError
from runner.analysis.text import parsers
from runner.cli.terminal import emit, say


def _flag(name: str, metavar: str, help: str) -> Any:
    """Also with underscores, as in the command lines of `bash_bench_agg`."""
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
    from runner.analysis.external.workbook.filters import clauses_in
    from runner.analysis.text.tables import printable

    if not all(map(str.isdecimal, _listed(exclude))):
        raise UserError(f"--exclude takes file numbers such as 0,3, not {exclude!r}; see --list")
    raw = save_raw or (f"{output}.raw.csv" if verbose > 1 else "")
    limits = {"disc": disc, "slow": slow, "fast": fast}
    request = merge.MergeRequest(
        output,
        inputs,
        exclude=list(map(int, _listed(exclude))),
        clauses=[*clauses_in(filter_in, "--filter_in"), *clauses_in(filter_out, "--filter_out")],
        skip_keys=_listed(skip_keys),
        recent=recent,
        day_first=date_order == "dmy" if date_order else None,
        forgiving=parsers.switch(quiet, "--quiet"),
        baseline=baseline,
        threshold=parsers.threshold(threshold),
        save_raw=Path(raw) if raw else None,
        export_simple=Path(export_simple) if export_simple else None,
        export_correlations=Path(export_correlations) if export_correlations else None,
        broken=parsers.switch(broken, "--broken"),
        limits=limits | {"slow_script": slow_script, "fast_script": fast_script},
        warn=lambda text: say(f"warning: {printable(text)}"),
        progress=lambda text: say(printable(text)) if verbose else None,
    )
    if listing:
        emit(merge.list_files(request) + "\n")
    elif history:
        emit(merge.chart_history(request, _listed(pages)) + "\n")
    else:
        emit(merge.aggregate(request) + "\n")


def _listed(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]
