from typing import Annotated, Any

import typer
from typer import Argument, Option

from runner.cli.options import SLOTS, takes_settings
from runner.cli.terminal import emit, say


@takes_settings(*SLOTS)
def doctor(
    given: dict[str, Any],
    environments: Annotated[
        list[str] | None, Argument(metavar="[ENV]...", help="Environments to check.")
    ] = None,
    pr: Annotated[int | None, Option(metavar="N", help="Check ref_N and pr_N.")] = None,
    ref: Annotated[str | None, Option(metavar="ENV", help="Check this one.")] = None,
    new: Annotated[str | None, Option(metavar="ENV", help="Check this one too.")] = None,
    threads: Annotated[int, Option(min=1, metavar="N", help="Cores per CPU slot.")] = 1,
) -> None:
    """Show the slots that a run would get, each GPU's state, and what adds noise here."""
    from runner.analysis.text.tables import paragraph
    from runner.hosts.doctor import examine

    of_pr = [f"ref_{pr}", f"pr_{pr}"] if pr else []
    specs = [*(environments or ()), *filter(None, (ref, new)), *of_pr]
    checkup = examine(specs, given.get("num_gpus"), given.get("cpu_workers"), threads, say)
    host = checkup.host
    sections = {
        "Host": [f"{host.name}: {host.cpu}, {host.system}"],
        "Slots": [*(host.slots or ["none is free, so a run would wait"]), *checkup.warnings],
        "GPUs": checkup.gpus,
        "Noise": checkup.noise,
        "Environments": checkup.environments,
    }
    for title, lines in sections.items():
        if lines:
            emit("\n".join([title, *(paragraph(line, "  ", "    ") for line in lines)]) + "\n")
    raise typer.Exit(checkup.status)
