from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from analysis.errors import Exit, UserError
from analysis.text import parsers
from runner.cli.terminal import Terminal, deliver, say

if TYPE_CHECKING:
    from analysis.runs.manifest import Settings
    from runner.compare.comparison import Outcome
    from runner.compare.options import Options

NumGpus = Annotated[
    int | None,
    Option(
        "--num-gpus",
        "--num_gpus",
        min=0,
        metavar="G",
        help="GPUs to use. [default: every idle one]",
    ),
]
SchedulerOption = Annotated[
    str | None, Option(metavar="ADDRESS", help="Measure on a Dask cluster; or a scheduler file.")
]
CpuWorkers = Annotated[
    int | None, Option(min=0, metavar="W", help="CPU slots. [default: one per free core]")
]


def e2e(
    pr: Annotated[
        int | None, Option(min=1, metavar="N", help="Compare the environments ref_N and pr_N.")
    ] = None,
    ref: Annotated[
        str | None, Option(metavar="ENV", help="A conda name, prefix, interpreter or requirement.")
    ] = None,
    new: Annotated[
        str | None, Option(metavar="ENV", help="The build to judge against --ref.")
    ] = None,
    op: Annotated[
        list[str] | None, Option(metavar="NAME", help="An operator from `runner ops`.")
    ] = None,
    stmt: Annotated[
        str | None, Option(metavar="CODE", help="A statement on fuzzed x, y and dim.")
    ] = None,
    suite: Annotated[Path | None, Option(metavar="FILE.py", help="Operators of your own.")] = None,
    cases_from: Annotated[
        Path | None, Option(metavar="FILE", help="Exact cases, as JSON lines.")
    ] = None,
    recipe: Annotated[
        int | None, Option(metavar="N", help="The cases of PR N's recipe, on any builds.")
    ] = None,
    library: Annotated[
        str | None, Option(metavar="torch|numpy", help="For sides that have both.")
    ] = None,
    num_gpus: NumGpus = None,
    cpu_workers: CpuWorkers = None,
    device: Annotated[
        list[str] | None, Option(metavar="cpu|cuda", help="[default: all there are]")
    ] = None,
    threads: Annotated[
        list[int] | None, Option(min=1, metavar="N", help="Threads of CPU cases. [default: 1]")
    ] = None,
    dtype: Annotated[
        list[str] | None, Option(metavar="NAME", help="[default: each operator's own]")
    ] = None,
    shape: Annotated[
        list[str] | None, Option(metavar="32x128", help="Fix the shape of x; fuzz the rest.")
    ] = None,
    cases: Annotated[
        int | None, Option(min=1, metavar="N", help="Cases per operator and device.")
    ] = None,
    max_numel: Annotated[
        str | None, Option(metavar="N", help="The most elements in a fuzzed input.")
    ] = None,
    seed: Annotated[int, Option(metavar="S", help="Another seed draws other cases.")] = 0,
    threshold: Annotated[str, Option(metavar="5%", help="Smaller changes are `same`.")] = "5%",
    budget: Annotated[
        str | None, Option(metavar="10m", help="Stop measuring after this long.")
    ] = None,
    timeout: Annotated[str, Option(metavar="2m", help="A call that takes longer has hung.")] = "2m",
    hunt: Annotated[bool, Option(help="Sharpen and test findings on further cases.")] = True,
    check_outputs: Annotated[bool, Option(help="Compare the sides' outputs.")] = True,
    flush_l2: Annotated[
        bool, Option("--flush-l2", help="Flush the GPU's L2 cache before each call.")
    ] = False,
    test_variance: Annotated[
        bool,
        Option(
            "--test-variance", "--test_variance", help="Run ref against itself, to study noise."
        ),
    ] = False,
    setup: Annotated[
        str, Option(metavar="CODE", help="Code that both sides run first, untimed.")
    ] = "",
    ref_setup: Annotated[str, Option(metavar="CODE", help="Further set-up for ref.")] = "",
    new_setup: Annotated[str, Option(metavar="CODE", help="Further set-up for new.")] = "",
    ref_var: Annotated[list[str] | None, Option(metavar="K=V", help="A variable for ref.")] = None,
    new_var: Annotated[list[str] | None, Option(metavar="K=V", help="A variable for new.")] = None,
    new_stmt: Annotated[
        str | None, Option(metavar="CODE", help="What new runs in place of --stmt.")
    ] = None,
    scheduler: SchedulerOption = None,
    hosts: Annotated[int, Option(min=1, metavar="N", help="Wait for this many Dask workers.")] = 1,
    tls_ca_file: Annotated[
        str | None, Option(metavar="FILE", help="For a tls:// scheduler.")
    ] = None,
    tls_cert: Annotated[
        str | None, Option(metavar="FILE", help="This client's certificate.")
    ] = None,
    tls_key: Annotated[str | None, Option(metavar="FILE", help="Its private key.")] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run folder. [default: runs/DATE]")
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Finish the run in --out, or the latest one.")
    ] = False,
    exit_zero: Annotated[bool, Option("--exit-zero", help="Exit with 0 on a regression.")] = False,
) -> None:
    """Time fuzzed operator calls in two environments, and say what got slower.

    Exit status: 0 no regression, 1 a regression, 2 wrong usage, 3 could not measure,
    130 interrupted.
    """
    from analysis.runs.manifest import Settings
    from runner.compare.options import Dask, Options
    from runner.compare.sides import portable

    settings = Settings(
        pr=pr,
        ref=portable(ref),
        new=portable(new),
        recipe=recipe,
        library=library,
        ops=tuple(dict.fromkeys(op or ())),
        stmt=stmt,
        suite=str(suite.absolute()) if suite else None,
        cases_from=str(cases_from.absolute()) if cases_from else None,
        check_outputs=check_outputs,
        devices=tuple(dict.fromkeys(device or ())),
        threads=tuple(dict.fromkeys(threads or ())),
        dtypes=tuple(dict.fromkeys(dtype or ())),
        shapes=tuple(map(parsers.shape, shape or ())),
        cases=cases,
        max_numel=None if max_numel is None else parsers.count(max_numel, "--max-numel"),
        seed=seed,
        threshold=parsers.threshold(threshold),
        test_variance=test_variance,
        flush_l2=flush_l2,
        setup=setup,
        ref_setup=ref_setup,
        new_setup=new_setup,
        new_stmt=new_stmt,
        ref_vars=parsers.variables(ref_var, "--ref-var"),
        new_vars=parsers.variables(new_var, "--new-var"),
    )
    if not scheduler and (hosts > 1 or tls_ca_file or tls_cert or tls_key):
        raise UserError("--hosts and the TLS options go with --scheduler")
    options = Options(
        out=out,
        resume=resume,
        budget=None if budget is None else parsers.duration(budget, "--budget"),
        timeout=parsers.duration(timeout, "--timeout"),
        cpu_workers=cpu_workers,
        num_gpus=num_gpus,
        hunt=hunt,
        dask=Dask(scheduler, hosts, tls_ca_file, tls_cert, tls_key) if scheduler else None,
    )
    _compare(settings, options, exit_zero)


def again(
    run: Annotated[Path, Argument(metavar="RUN", help="A run folder.")],
    ids: Annotated[list[str], Argument(metavar="ID...", help="Case ids, or their beginnings.")],
    ref: Annotated[str | None, Option(metavar="ENV", help="[default: the run's]")] = None,
    new: Annotated[str | None, Option(metavar="ENV", help="[default: the run's]")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The new run folder.")] = None,
    exit_zero: Annotated[bool, Option("--exit-zero", help="Exit with 0 on a regression.")] = False,
) -> None:
    """Measure cases of a run again, as a new run. This runs the code that the run holds."""
    from runner.compare import comparison
    from runner.compare.options import Options

    _compare(comparison.again(run, ids, ref, new), Options(out=out), exit_zero)


def _compare(settings: "Settings", options: "Options", exit_zero: bool) -> None:
    from runner.compare.comparison import compare

    with Terminal() as terminal:
        outcome = compare(settings, options, terminal)
    finish(outcome, exit_zero)


def finish(
    outcome: "Outcome", exit_zero: bool, format: str = "text", output: Path | None = None
) -> None:
    from analysis.reports import render

    summary = outcome.summary
    deliver(render(summary, format), output)
    if isinstance(outcome.stopped_by, UserError):
        say(f"error: {outcome.stopped_by}")
    elif outcome.status(exit_zero) is Exit.NOT_MEASURED:
        say(f"error: {summary.unanswered} of {len(summary.results)} cases have no answer")
    raise typer.Exit(outcome.status(exit_zero))
