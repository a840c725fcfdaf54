"""The options that several commands share, and those that `runner.settings` declares."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from runner.analysis.reports import FORMATS
from runner.analysis.text import parsers
from runner.settings import DECLARED, Setting

RunArgument = Annotated[Path, Argument(parser=parsers.path, metavar="RUN", help="A run folder.")]
OutputOption = Annotated[
    Path | None, Option(parser=parsers.path, metavar="FILE", help="[default: stdout]")
]
ResumeOption = Annotated[
    bool, Option("--resume", help="Finish the run in --out, or the latest one.")
]
FormatOption = Annotated[str, Option(metavar="NAME", help=f"One of {', '.join(FORMATS)}.")]
ExitZeroOption = Annotated[bool, Option("--exit-zero", help="Exit with 0 on a regression.")]
TextOrJsonOption = Annotated[Literal["text", "json"], Option(help="Of the answer.")]
# For builds from source.
RequireOption = Annotated[
    list[str] | None, Option(metavar="REQUIREMENT", help="Install before compiling.")
]
BuildVarOption = Annotated[list[str] | None, Option(metavar="K=V", help="For every build.")]
SLOTS = ("num_gpus", "cpu_workers")
CommandFunction = Callable[..., None]


def takes_settings(*names: str) -> Callable[[CommandFunction], CommandFunction]:
    """Gives a command an option for each of these settings.

    Its first parameter, `given`, gets the values of those that the user gave, by name.
    """

    settings = [DECLARED[name] for name in names]

    def decorate(command: CommandFunction) -> CommandFunction:
        @wraps(command)
        def with_settings(**arguments: Any) -> None:
            given = {
                setting.name: setting.value(written, setting.flag)
                for setting in settings
                if (written := arguments.pop(setting.name)) is not None
            }
            command(given, **arguments)

        _given, *own = inspect.signature(command).parameters.values()
        keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in own]
        parameters = [*map(_parameter, settings), *keywords]
        vars(with_settings)["__signature__"] = inspect.Signature(parameters)
        with_settings.__annotations__ = {option.name: option.annotation for option in parameters}
        return with_settings

    return decorate


def _parameter(setting: Setting) -> inspect.Parameter:
    flags, item = setting.flags, setting.item
    option = Option(*flags, metavar=setting.metavar, help=setting.help, min=setting.least)
    option.parser = parsers.path if item is Path else None
    kind: Any = (list[item] if setting.repeats else item) | None  # type: ignore[valid-type]
    keyword, annotation = inspect.Parameter.KEYWORD_ONLY, Annotated[kind, option]
    return inspect.Parameter(setting.name, keyword, default=None, annotation=annotation)
