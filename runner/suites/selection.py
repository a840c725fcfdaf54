"""From the settings to the cases of a run."""

import ast
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from analysis.errors import UserError
from analysis.runs.cases import DEVICES, Case, Origin
from envs.build.recipes import Recipe, recipes
from runner.settings import Cases, Settings
from runner.suites import operator_sources, space
from runner.suites.api import LIBRARIES, DoesNotApply, Operator, check_dtype
from runner.suites.case_files import Line, read_lines
from runner.suites.fuzzer import Fuzzer

MOST_CASES = 200_000
# Cases per operator and device by default: a few operators get more each than a whole suite.
_CASES_IN_ALL, _FEWEST_CASES, _MOST_CASES_EACH = 600, 32, 96


@dataclass(frozen=True)
class Selection:
    """What the settings ask for, as far as can be told without looking into an environment.

    `libraries` are those that could be meant.
    """

    asked: Cases
    libraries: tuple[str, ...]
    operators: tuple[Operator, ...]
    recipe: Recipe | None = None
    lines: tuple[Line, ...] = ()

    @property
    def is_whole_suite(self) -> bool:
        s = self.asked
        return not (self.recipe or s.ops or s.stmt or s.suite or self.lines)

    def of_library(self, library: str) -> "Selection":
        operators = [each for each in self.operators if each.library == library]
        return replace(self, libraries=(library,), operators=tuple(operators))

    @property
    def devices(self) -> list[str]:
        """Those that would be measured if the host had them."""
        wanted = self.asked.devices or (self.recipe.cases_per_dtype if self.recipe else DEVICES)
        usable = {device for each in self.operators for device in each.devices}
        if self.lines:
            anywhere = DEVICES if self.libraries[0] == "torch" else ["cpu"]
            usable = {
                d for each in self.lines for d in ([each.device] if each.device else anywhere)
            }
        if missing := set(self.asked.devices) - usable:
            raise UserError(f"none of these {self.libraries[0]} cases runs on {missing.pop()}")
        return [each for each in DEVICES if each in wanted and each in usable]

    def fuzzers(self, devices: Sequence[str]) -> list[Fuzzer]:
        asked, fuzzers = self.asked, []
        for device in () if self.lines else devices:
            drawn_from = space.UNARY_FUZZER if self.recipe else space.BROAD[device]
            if asked.max_numel:
                drawn_from = drawn_from.capped(asked.max_numel)
            threads = asked.threads if asked.threads and device == "cpu" else (1,)
            for op in self.operators:
                dtypes = asked.dtypes or (self.recipe.dtypes if self.recipe else op.dtypes)
                if device in op.devices:
                    fuzzers.append(
                        Fuzzer(op, device, drawn_from, dtypes, threads, asked.shapes, asked.seed)
                    )
        return fuzzers

    def cases(self, devices: Sequence[str], note: Callable[[str], None]) -> list[Case]:
        if self.lines:
            exact = {each.id: each for each in self._exact(devices)}
            return self._with_carried(list(exact.values()), devices)
        asked, fuzzers = self.asked, self.fuzzers(devices)
        if (total := sum(self._count(each) + asked.fresh for each in fuzzers)) > MOST_CASES:
            raise UserError(f"{total:,} cases are more than the {MOST_CASES:,} that a run can hold")
        cases = []
        for fuzzer in fuzzers:
            if not fuzzer.operator.fuzzed:
                cases += [fuzzer.build(0, {"threads": n}, Origin.DRAWN) for n in fuzzer.threads]
                continue
            draws = [(fuzzer, index) for index in range(self._count(fuzzer))]
            fresh = replace(fuzzer, seed=asked.fresh_seed)
            # From another index each night, or the first dtypes would get every fresh case.
            draws += [(fresh, asked.fresh_seed + index) for index in range(asked.fresh)]
            for source, index in draws:
                try:
                    cases.append(source.case(index))
                except DoesNotApply as reason:
                    note(f"{fuzzer.operator.name} was not measured on every --shape: {reason}")
        if not cases:
            raise UserError("no operator takes a --shape with this number of dimensions")
        return self._with_carried(cases, devices)

    def _with_carried(self, cases: list[Case], devices: Sequence[str]) -> list[Case]:
        drawn = {each.id for each in cases}
        carried = (each for each in self.asked.carried if each.device in devices)
        return cases + [replace(e, origin=Origin.CARRIED) for e in carried if e.id not in drawn]

    def _exact(self, devices: Sequence[str]) -> Iterator[Case]:
        """A line that names no device, or no thread count, runs with each of the run's."""
        for line, device in itertools.product(self.lines, devices):
            counts = self.asked.threads if device == "cpu" else ()
            for threads in [line.threads] if line.threads else counts or [1]:
                if line.device in (None, device):
                    yield line.case(self.operators, device, threads, abs(self.asked.seed))

    def _count(self, fuzzer: Fuzzer) -> int:
        if self.asked.cases:
            return self.asked.cases
        if self.recipe:
            per_dtype = self.recipe.cases_per_dtype
            return len(fuzzer.dtypes) * per_dtype.get(fuzzer.device, min(per_dtype.values()) // 2)
        return min(_MOST_CASES_EACH, max(_FEWEST_CASES, _CASES_IN_ALL // len(self.operators)))


def select(settings: Settings) -> Selection:
    """Raises every error that needs no environment, so that none comes after a long build."""
    _check(settings)
    asked, sides = settings.cases, settings.sides
    if asked.cases_from:
        return _select_exact(settings, Path(asked.cases_from))
    recipe = _recipe(asked, sides.pr)
    libraries = _libraries(settings, recipe)
    operators: list[Operator] = []
    if asked.suite or asked.ops or not asked.stmt:
        offered = (
            operator_sources.from_file(Path(asked.suite))
            if asked.suite
            else operator_sources.built_in()
        )
        if asked.suite and asked.ops:
            own = {each.name for each in offered}
            offered += [each for each in operator_sources.built_in() if each.name not in own]
        offered = [each for each in offered if each.library in libraries]
        operators = operator_sources.select(offered, [recipe.op] if recipe else asked.ops)
        libraries = [
            library
            for library in libraries
            if (names := {each.name for each in operators if each.library == library})
            and names >= set(asked.ops)
        ]
        if not libraries:
            raise UserError("these operators and statements are not all of one library")
        if asked.dtypes and not (asked.ops or asked.suite or recipe):
            operators = [
                each for each in operators if set(each.dtypes) & set(asked.dtypes)
            ] or operators
    if asked.stmt:
        code = [sides.setup, sides.ref_setup, sides.new_setup, sides.new_stmt or ""]
        operators += [operator_sources.from_statement(asked.stmt, each, code) for each in libraries]
    return Selection(asked, tuple(libraries), tuple(operators), recipe)


def _select_exact(settings: Settings, path: Path) -> Selection:
    s = settings.cases
    if s.ops or s.stmt or s.recipe or s.dtypes or s.shapes or s.cases or s.max_numel:
        raise UserError(
            "--cases-from gives the cases whole, so it goes with no option that draws them"
        )
    lines = read_lines(path, s.case_ids)
    if len(lines) > MOST_CASES:
        raise UserError(f"{path} has more than the {MOST_CASES:,} cases that a run can hold")
    offered = (
        operator_sources.from_file(Path(s.suite)) if s.suite else []
    ) + operator_sources.built_in()
    operators = {(each.library, each.name): each for each in reversed(offered)}
    libraries = _libraries(settings, None)
    for line in lines:
        named = (
            {line.library} if line.library else operator_sources.libraries_named(line.stmt or "")
        )
        if not line.stmt:
            known = {library for library, name in operators if name == line.op}
            if not known:
                line.case(offered, "cpu", 1, 0)  # Raises the error for an unknown operator.
            named = named or set(known)
        libraries = [each for each in libraries if each in named or not named]
        if not libraries:
            raise UserError(f"{line.place}: the cases of a run must all be of one library")
    return Selection(s, tuple(libraries), tuple(operators.values()), None, tuple(lines))


def _recipe(asked: Cases, pr: int | None) -> Recipe | None:
    chosen_otherwise = asked.stmt or asked.suite
    if asked.recipe is not None:
        if asked.recipe not in recipes():
            raise UserError(
                f"there is no recipe {asked.recipe}; there are {', '.join(map(str, recipes()))}"
            )
        if chosen_otherwise or asked.ops:
            raise UserError(
                "--recipe names the operator, so it goes with no --op, --stmt or --suite"
            )
    recipe = recipes().get(asked.recipe or pr or 0)
    return recipe if recipe and not chosen_otherwise and set(asked.ops) <= {recipe.op} else None


def _libraries(settings: Settings, recipe: Recipe | None) -> list[str]:
    asked = settings.cases
    if asked.library:
        return [asked.library]
    if recipe:
        return ["torch"]
    named = operator_sources.libraries_named(asked.stmt or "") or operator_sources.libraries_named(
        settings.sides.setup
    )
    return [each for each in LIBRARIES if each in named][:1] or list(LIBRARIES)


def _check(settings: Settings) -> None:
    asked = settings.cases
    if settings.method.check_only and not settings.method.check_outputs:
        raise UserError("--check-only with --no-check-outputs leaves nothing to do")
    try:
        for dtype in asked.dtypes:
            check_dtype(dtype)
    except ValueError as error:
        raise UserError(str(error)) from None
    if unknown := set(asked.devices) - set(DEVICES):
        raise UserError(
            f"unknown device {unknown.pop()!r}; the devices are {' and '.join(DEVICES)}"
        )
    if asked.library not in (None, *LIBRARIES):
        raise UserError(f"unknown library {asked.library!r}; choose {' or '.join(LIBRARIES)}")
    if settings.sides.new_stmt is not None and not (asked.stmt or asked.cases_from):
        raise UserError("--new-stmt needs --stmt, the statement that ref runs")
    for name in ("stmt", "new_stmt", "setup", "ref_setup", "new_setup"):
        flag, code = f"--{name.replace('_', '-')}", settings.flat()[name]
        try:
            compile(code or "", flag, "exec")
        except (SyntaxError, ValueError) as error:
            raise UserError(f"{flag} is not valid Python: {error}") from None
        if name.endswith("stmt") and code is not None and not ast.parse(code).body:
            raise UserError(f"{flag} is empty")
