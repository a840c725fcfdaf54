from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from runner.analysis.errors import UserError
from runner.analysis.text import parsers
from runner.cli.e2e import check_delivery, finish
from runner.cli.options import (
    SLOTS,
    ExitZeroOption,
    FormatOption,
    OutputOption,
    ResumeOption,
    takes_settings,
)
from runner.cli.terminal import Terminal
from runner.settings import Settings, resources_of

_SIDES = ("pr", "ref", "new", "require", "test_variance", "setup", "ref_setup", "new_setup")
_MEASURING = ("library", "metrics", "devices", "threads", "threshold", "accept", "timeout")
_CHECKING = ("check_outputs", "rtol", "atol")
_RESOURCES = ("out", "budget", *SLOTS)


@takes_settings(*_SIDES, "ref_vars", "new_vars", *_MEASURING, *_CHECKING, *_RESOURCES)
def model(
    given: dict[str, Any],
    file: Annotated[
        Path | None,
        Argument(
            parser=parsers.path,
            metavar="FILE.py",
            help="Defines build(device), which returns one step.",
        ),
    ] = None,
    keep_indices: Annotated[
        bool, Option("--keep-indices", help="Store the step's token ids, labels and masks.")
    ] = False,
    format: FormatOption = "text",
    output: OutputOption = None,
    resume: ResumeOption = False,
    exit_zero: ExitZeroOption = False,
) -> None:
    """Time a step of your model in two environments, and say what the difference is made of.

    The step runs on a GPU if there is one. Set-up that names `step` runs after build(), as in
    --new-setup "step = torch.compile(step)". The exit statuses are those of e2e.
    """
    from runner.comparison import comparison
    from runner.comparison.local_host import LocalHost

    check_delivery(format, output)
    given["keep_indices"] = keep_indices
    if file:
        given["model"] = str(file.expanduser().absolute())
    elif not resume:
        raise UserError("name the model's file: runner model --ref A --new B FILE.py")
    with Terminal() as terminal:
        if resume:
            outcome = comparison.resume(given, resources_of(given), terminal, LocalHost)
        else:
            outcome = comparison.compare(Settings.of(**given), resources_of(given), terminal)
    finish(outcome, exit_zero, format, output)
