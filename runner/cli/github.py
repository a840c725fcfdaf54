"""For action.yml alone, which always runs with the runner of its own revision."""

from pathlib import Path

import typer

from runner.cli.terminal import say

app = typer.Typer(hidden=True)


@app.command()
def measure(folder: Path, run: str = "", base: str = "") -> None:
    from runner.github.measure import measure

    measure(run, base, folder.absolute())


@app.command()
def comment(folder: Path, name: str = "") -> None:
    from runner.github.comment import comment

    say(comment(folder, name))
