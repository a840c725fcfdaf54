import shlex
from typing import Annotated

import typer
from typer import Argument, Option

from runner.analysis.errors import UserError
from runner.analysis.text import parsers
from runner.cli.options import BuildVarOption, RequireOption
from runner.cli.terminal import emit, say

app = typer.Typer(
    help="Build, freeze and list environments.", no_args_is_help=True, rich_markup_mode=None
)


@app.command()
def prepare(
    pr: Annotated[int, Argument(min=1, metavar="PR", help="The pull request's number.")],
    source: Annotated[bool, Option("--source", help="Compile the PR and its merge-base.")] = False,
    index: Annotated[
        str | None, Option(metavar="URL", help="Of PyTorch's nightly wheels. Nothing is compiled.")
    ] = None,
    repo: Annotated[
        str | None,
        Option(metavar="URL", help="Without --index, implies --source. [default: PyTorch's]"),
    ] = None,
    target: Annotated[str | None, Option(metavar="REF", help="The PR's target branch.")] = None,
    require: RequireOption = None,
    build_var: BuildVarOption = None,
    python: Annotated[
        str | None, Option(metavar="3.N", help="[default: the recipe's, or runner's]")
    ] = None,
    venv: Annotated[bool, Option("--venv", help="Use no conda, even if there is one.")] = False,
    force: Annotated[bool, Option("--force", help="Replace environments of these names.")] = False,
) -> None:
    """Build ref_PR and pr_PR, from wheels either side of the PR or from source."""
    from runner.envs.build import pytorch
    from runner.envs.build.compiling import BuildOptions
    from runner.envs.build.pull_request import SourceOptions, prepare
    from runner.machine.gpus import cards

    options = None
    if index and (source or build_var):
        raise UserError("--index compiles nothing, so it goes with no --source and no --build-var")
    if source or index or repo or target or require or build_var:
        build = BuildOptions(require or (), parsers.variables(build_var, "--build-var"), cards())
        options = SourceOptions(repo or pytorch.URL, target, build, index)
    environments = prepare(pr, options, python, not venv, force, say)
    for side in environments:
        emit(f"{side.name} is ready: {side.record['holds']}, in {side.prefix}\n")
    emit(f"{environments[-1].provenance}\nnext: runner e2e --pr {pr}\n")


@app.command()
def snapshot(
    name: Annotated[str, Argument(metavar="NAME", help="What to call the copy.")],
    source: Annotated[str, Option("--from", metavar="ENV", help="The environment to freeze.")],
    force: Annotated[bool, Option("--force", help="Replace a snapshot of this name.")] = False,
) -> None:
    """Freeze a build, with its editable sources, to compare later edits against."""
    from runner.envs.build.requirements import resolve
    from runner.envs.build.snapshot import snapshot

    frozen = snapshot(name, resolve([source], say)[0], force, say)
    emit(f"{name} is ready in {frozen.prefix}\n")
    emit(f"edit and rebuild, then: runner e2e {shlex.join(['--ref', name, '--new', source])}\n")


@app.command("list")
def list_() -> None:
    """List the environments that have names, and those kept for requirements."""
    from runner.envs.find import kept_environments, named_environments

    for environment in (*named_environments(), *kept_environments()):
        emit(f"{environment.name}\n  {environment.description}\n  {environment.prefix}\n")
