from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from runner.analysis.errors import Exit, UserError
from runner.analysis.text import parsers, secrets
from runner.cli.options import (
    SLOTS,
    BuildVarOption,
    RequireOption,
    RunArgument,
    takes_settings,
)
from runner.cli.terminal import Terminal, emit
from runner.settings import resources_of


@takes_settings("out", *SLOTS)
def bisect(
    given: dict[str, Any],
    run: RunArgument,
    builds: Annotated[
        list[str] | None,
        Argument(
            metavar="[BUILD...]",
            help="Environments, oldest first; or git:A..B. [default: all between the sides]",
        ),
    ] = None,
    cause: Annotated[
        int | None, Option(min=1, metavar="N", help="Its number in the report. [default: each]")
    ] = None,
    finding: Annotated[int | None, Option(min=1, metavar="N", help="In place of a cause.")] = None,
    case: Annotated[list[str] | None, Option(metavar="ID", help="In place of a cause.")] = None,
    repo: Annotated[str | None, Option(metavar="URL", help="Search its commits.")] = None,
    python: Annotated[str | None, Option(metavar="3.12", help="For builds from source.")] = None,
    require: RequireOption = None,
    build_var: BuildVarOption = None,
    budget: Annotated[str, Option(metavar="10m", help="For measuring each build.")] = "10m",
    format: Annotated[Literal["text", "json", "markdown"], Option(help="Of the answer.")] = "text",
) -> None:
    """Find the release or commit that brought each cause in. This runs the code that the run holds.

    Exit status: 0 a build is named for the first cause, 2 wrong usage, 3 undecided.
    """
    from runner.analysis.findings.summary import Summary
    from runner.analysis.runs.run_folder import read_run
    from runner.bisection import answers, bisection, candidates, targets
    from runner.envs.build.compiling import BuildOptions
    from runner.machine.gpus import cards

    if not repo and (python or require or build_var):
        raise UserError("--python, --require and --build-var go with --repo")
    resources = resources_of(given | {"budget": parsers.duration(budget, "--budget")})
    summary, commits = Summary(read_run(run)), None
    with Terminal() as terminal:
        if repo:
            variables = parsers.variables(build_var, "--build-var")
            secrets.learn(variables)
            options = BuildOptions(require or (), variables, cards())
            commits = candidates.Commits(repo, python, options, terminal.say)
        listed = candidates.builds_for(summary.manifest, builds or (), commits)
        wanted = targets.targets(summary, cause, finding, case or ())
        done = bisection.bisect(summary, wanted, listed, resources, terminal)
    emit(answers.render(done, format))
    is_named = done.answers[0].finest.conclusion.first_slow is not None
    raise typer.Exit(Exit.OK if is_named else Exit.NOT_MEASURED)
