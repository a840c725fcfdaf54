from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from runner.analysis.errors import UserError
from runner.analysis.text import parsers
from runner.cli.e2e import begun_or_resumed, check_delivery, finish
from runner.cli.options import (
    SLOTS,
    ExitZeroOption,
    FormatOption,
    OutputOption,
    ResumeOption,
    takes_settings,
)

_SIDES = ("pr", "ref", "new", "require", "test_variance", "setup", "ref_setup", "new_setup")
_MEASURING = ("library", "metrics", "devices", "threads", "threshold", "accept", "timeout")
_CHECKING = ("check_outputs", "rtol", "atol")
_RESOURCES = ("out", "budget", *SLOTS)


@takes_settings(*_SIDES, "ref_vars", "new_vars", *_MEASURING, *_CHECKING, *_RESOURCES)
def model(
    given: dict[str, Any],
    file: Annotated[
        Path | None,
        Argument(parser=parsers.path, metavar="FILE.py", help="Its build(device) returns a step."),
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
    check_delivery(format, output)
    given["keep_indices"] = keep_indices
    if file:
        given["model"] = str(file.expanduser().absolute())
    elif not resume:
        raise UserError("name the model's file: runner model --ref A --new B FILE.py")
    finish(begun_or_resumed(given, resume), exit_zero, format, output)
