"""The reproducer of a benchmark: the one command that compares both sides on it."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping

from runner.analysis.runs.metrics import Metric
from runner.analysis.runs.records import Reproducer
from runner.analysis.text import units
from runner.analysis.text.secrets import MARK
from runner.explain.reproducer.claim import Claim
from runner.explain.reproducer.header import quoted
from runner.settings import DECLARED, SUITE_THRESHOLD, Settings

_OF_COMPARE = ("ref", "new", "require", "ref_vars", "new_vars", "threshold")
_OF_E2E = (*_OF_COMPARE, "pr", "setup", "ref_setup", "new_setup", "library", "cache")


def command_for(claim: Claim) -> Reproducer:
    """It is not tried, since it would take the very measurements that made the finding."""
    settings, case = Settings.from_stored(claim.manifest.settings), claim.case
    words = _of_suite(claim, settings) if case.benchmark else _of_command(settings)
    ratio = claim.result.ratio
    change = case.metric.predicate(ratio.value) if claim.is_timed and ratio else "fails on new"
    name = units.in_one_line(case.text if case.benchmark else case.op)
    where = " Run it in the project's folder." * (settings.sides.has_revision or not case.benchmark)
    text = f"# {name} {change}.{where}\nrunner {' '.join(map(_word, words))}\n"
    return Reproducer(case.id, claim.name, text, short=True, metric=case.metric)


def _of_suite(claim: Claim, settings: Settings) -> Iterator[str]:
    case, folder = claim.case, settings.sides.folder
    assert case.benchmark
    suite = case.benchmark.suite
    path = (
        suite.variables.get("ASV_CONF_DIR", "") * ("ASV_PROJECT" in suite.variables) or suite.path
    )
    path = os.path.relpath(path, folder) if settings.sides.has_revision else path
    yield from ("e2e", *_options(settings, _OF_E2E), f"--{suite.harness}", path, "--op", case.text)
    if case.metric.base is not Metric.TIME and not case.metric.is_given:
        yield from ("--metric", case.metric)
    yield from ("--device", case.device) * (case.device != "cpu")
    yield from ("--threads", str(case.threads)) * (case.threads > 1)


def _of_command(settings: Settings) -> Iterator[str]:
    asked = settings.cases
    yield from ("compare", *_options(settings, _OF_COMPARE))
    yield from (word for file in asked.collect for word in ("--collect", file))
    yield from ("--from", asked.result_format) if asked.result_format else ()
    yield from ("--device", "cuda") * ("cuda" in asked.devices)
    yield from ("--threads", str(asked.threads[0])) * (asked.threads[0] > 1)
    yield from ("--", *asked.command)


def _options(settings: Settings, names: tuple[str, ...]) -> Iterator[str]:
    given, usual = settings.flat(), Settings().flat()
    usual["threshold"] = usual["threshold"] if settings.cases.command else SUITE_THRESHOLD
    for name in names:
        if (value := given[name]) != usual[name]:
            if isinstance(value, Mapping):
                value = tuple(map("=".join, value.items()))
            for each in value if isinstance(value, tuple) else [value]:
                yield DECLARED[name].flag
                yield f"{100 * each:g}%" if name == "threshold" else str(each)


def _word(word: str) -> str:
    """For a shell. Each secret in it becomes its variable."""
    if "'" in word and re.fullmatch(r"[^\"$`\\!]*", word) and word.isprintable():
        return f'"{word}"'
    parts = re.split(f"({MARK.pattern})", word)
    del parts[2::3]
    return "".join(quoted(part) for part in parts if part) or shlex.quote("")
