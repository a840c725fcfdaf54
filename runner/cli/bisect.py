from typing import Annotated, Any

import typer
from typer import Argument, Option

from runner.analysis.errors import Exit, UserError
from runner.analysis.text import parsers, secrets
from runner.cli.options import (
    SLOTS,
    BuildVarOption,
    RequireOption,
    RunArgument,
    TextOrJsonOption,
    takes_settings,
)
from runner.cli.terminal import Terminal, emit
from runner.settings import resources_of


@takes_settings("out", *SLOTS)
def bisect(
    given: dict[str, Any],
    run: RunArgument,
    builds: Annotated[
        list[str], Argument(metavar="BUILD...", help="Environments, oldest first; or git:A..B.")
    ],
    finding: Annotated[
        int | None, Option(min=1, metavar="N", help="Its place in the report. [default: 1]")
    ] = None,
    case: Annotated[list[str] | None, Option(metavar="ID", help="In place of a finding.")] = None,
    repo: Annotated[str | None, Option(metavar="URL", help="Build the range from here.")] = None,
    python: Annotated[str | None, Option(metavar="3.12", help="For builds from source.")] = None,
    require: RequireOption = None,
    build_var: BuildVarOption = None,
    budget: Annotated[str, Option(metavar="10m", help="For measuring each build.")] = "10m",
    format: TextOrJsonOption = "text",
) -> None:
    """Find the first build that shows a regression. This runs the code that the run holds.

    Exit status: 0 a build is named, 2 wrong usage, 3 undecided.
    """
    from runner.bisect import bisection, candidates
    from runner.envs.build.compiling import BuildOptions
    from runner.machine.gpus import cards

    if not repo and (python or require or build_var):
        raise UserError("--python, --require and --build-var go with --repo")
    resources = resources_of(given | {"budget": parsers.duration(budget, "--budget")})
    with Terminal() as terminal:
        if repo:
            variables = parsers.variables(build_var, "--build-var")
            secrets.learn(variables)
            options = BuildOptions(require or (), variables, cards())
            listed = candidates.git_builds(repo, " ".join(builds), python, options, terminal.say)
        else:
            listed = candidates.listed_builds(builds)
        done = bisection.bisect(run, finding, case or (), listed, resources, terminal)
    emit(done.as_json() if format == "json" else done.as_text())
    raise typer.Exit(Exit.NOT_MEASURED if done.conclusion.first_slow is None else Exit.OK)
