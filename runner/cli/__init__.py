"""Commands: parse, call, print. Heavy modules are imported late, so that --help is instant."""

import atexit
import gc
import signal
import sys
import traceback
from typing import Annotated

import typer

from runner import child
from runner.analysis.errors import Exit, UserError
from runner.cli import (
    aggregate,
    bisect,
    doctor,
    e2e,
    envs,
    github,
    logs,
    model,
    nightly,
    ops,
    report,
)
from runner.cli.terminal import fail, say

app = typer.Typer(
    help="Did a change make anything slower, for which inputs, and how sure is that?",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(e2e.e2e)
app.command()(model.model)
app.command()(e2e.again)
app.command()(report.report)
app.add_typer(envs.app, name="envs")
app.command()(doctor.doctor)
app.command()(ops.ops)
app.command()(logs.logs)
app.command()(logs.compare)
app.command()(aggregate.aggregate)
app.command()(nightly.nightly)
app.command()(nightly.history)
app.command()(bisect.bisect)
app.add_typer(github.app, name="github", hidden=True)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"runner {version('regression-runner')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None: ...


def main() -> None:
    # By default, a fifth of reading a large run goes on finding no garbage.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # Nor is there any to find when the process ends.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:  # Under nohup, a hang-up stays ignored.
            signal.signal(number, signal.default_int_handler)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        # Standing alone, typer shows wrong usage itself.
        sys.exit(app(prog_name="runner", standalone_mode=not child.error_descriptor()))
    except typer.TyperException as error:
        fail(error.format_message(), Exit.USAGE)
    except UserError as error:
        fail(str(error), error.status)
    except OSError as error:
        fail(str(error), Exit.NOT_MEASURED)
    except Exception:  # Python's own status for this is 1, which would read as a regression.
        say(traceback.format_exc().rstrip())
        fail("this is a bug in runner; please report the lines above", Exit.NOT_MEASURED)
