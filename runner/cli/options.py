"""The options that several commands share, and those that `runner.settings` declares."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from runner.analysis.reports import FORMATS
from runner.analysis.text import parsers
from runner.settings import DECLARED, Declared

OutputOption = Annotated[
    Path | None, Option(parser=parsers.path, metavar="FILE", help="[default: stdout]")
]
ResumeOption = Annotated[
    bool, Option("--resume", help="Finish the run in --out, or the latest one.")
]
FormatOption = Annotated[str, Option(metavar="NAME", help=f"One of {', '.join(FORMATS)}.")]
ExitZeroOption = Annotated[bool, Option("--exit-zero", help="Exit with 0 on a regression.")]
SLOTS = ("num_gpus", "cpu_workers")
CommandFunction = Callable[..., None]


def takes_settings(*names: str) -> Callable[[CommandFunction], CommandFunction]:
    """Gives a command an option for each of these settings.

    Its parameter `given` gets the values of those that the user gave, by name.
    """

    def decorate(command: CommandFunction) -> CommandFunction:
        @wraps(command)
        def with_settings(**arguments: Any) -> None:
            written = ((DECLARED[name], arguments.pop(name)) for name in names)
            given = {e.name: e.value(value, e.flag) for e, value in written if value is not None}
            command(given=given, **arguments)

        own = inspect.signature(command).parameters
        parameters = _keywords(
            [*map(_parameter, map(DECLARED.__getitem__, names)), *own.values()], but="given"
        )
        vars(with_settings)["__signature__"] = inspect.Signature(parameters)
        with_settings.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_settings

    return decorate


def _keywords(parameters: Iterable[inspect.Parameter], but: str) -> list[inspect.Parameter]:
    return [each.replace(kind=each.KEYWORD_ONLY) for each in parameters if each.name != but]


def _parameter(setting: Declared) -> inspect.Parameter:
    s, item = setting.spelling, setting.item
    option = Option(*s.flags, metavar=s.metavar, help=s.help, min=s.least, show_default=False)
    option.parser = parsers.path if item is Path else None
    kind: Any = (list[item] if setting.repeats else item) | None  # type: ignore[valid-type]
    return inspect.Parameter(
        setting.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind, option],
    )
