from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from runner.analysis.errors import Exit, UserError
from runner.analysis.text import parsers, secrets
from runner.cli.options import SLOTS, takes_settings
from runner.cli.terminal import Terminal, emit
from runner.settings import resources_of


@takes_settings(*SLOTS)
def bisect(
    given: dict[str, Any],
    run: Annotated[
        Path,
        Argument(parser=parsers.path, metavar="RUN", help="The run that found the regression."),
    ],
    builds: Annotated[
        list[str],
        Argument(
            metavar="BUILD...", help="Environments or requirements, oldest first; or git:A..B."
        ),
    ],
    finding: Annotated[
        int | None, Option(min=1, metavar="N", help="Its place in the report. [default: 1]")
    ] = None,
    case: Annotated[list[str] | None, Option(metavar="ID", help="In place of a finding.")] = None,
    repo: Annotated[str | None, Option(metavar="URL", help="Build the range from here.")] = None,
    python: Annotated[str | None, Option(metavar="3.12", help="For builds from source.")] = None,
    require: Annotated[list[str] | None, Option(metavar="REQ", help="Also install this.")] = None,
    build_var: Annotated[list[str] | None, Option(metavar="K=V", help="A build variable.")] = None,
    budget: Annotated[str, Option(metavar="10m", help="For measuring each build.")] = "10m",
    out: Annotated[
        Path | None,
        Option(
            parser=parsers.path, metavar="DIR", help="For the trials' runs. [default: runs/DATE]"
        ),
    ] = None,
    format: Annotated[Literal["text", "json"], Option(help="Of the answer.")] = "text",
) -> None:
    """Find the first build that shows a regression. This runs the code that the run holds.

    Exit status: 0 a build is named, 2 wrong usage, 3 undecided.
    """
    from runner.bisect import bisection, trials
    from runner.envs.build.compiling import BuildOptions
    from runner.machine.gpus import cards

    if not repo and (python or require or build_var):
        raise UserError("--python, --require and --build-var go with --repo")
    seconds = parsers.duration(budget, "--budget")
    resources = resources_of({**given, "out": out, "budget": seconds})
    with Terminal() as terminal:
        if repo:
            variables = parsers.variables(build_var, "--build-var")
            secrets.learn(variables)
            options = BuildOptions(require or (), variables, cards())
            listed = trials.git_builds(repo, " ".join(builds), python, options, terminal.say)
        else:
            listed = trials.listed_builds(builds)
        done = bisection.bisect(run, finding, case or (), listed, resources, terminal)
    emit(done.as_json() if format == "json" else done.as_text())
    raise typer.Exit(Exit.NOT_MEASURED if done.answer.first_slow is None else Exit.OK)
