from pathlib import Path
from typing import Annotated

from typer import Option

from runner.cli.terminal import emit


def ops(
    suite: Annotated[
        Path | None, Option(metavar="FILE.py", help="List this file's instead.")
    ] = None,
) -> None:
    """List the built-in operators, each with one drawn statement."""
    from analysis.text.tables import text_table
    from runner.suites import operator_sources, space
    from runner.suites.fuzzer import Fuzzer

    operators = operator_sources.from_file(suite) if suite else operator_sources.built_in()
    rows = []
    for op in operators:
        example = Fuzzer(op, "cpu", space.BROAD["cpu"], op.dtypes).case(0)
        rows.append([op.library, op.name, " ".join(op.dtypes), example.stmt])
    emit(text_table(["library", "operator", "dtypes", "for example"], rows) + "\n")
