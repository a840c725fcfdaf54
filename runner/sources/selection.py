"""From the settings to the cases of a run."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from runner.analysis.errors import UserError
from runner.analysis.runs.calls import LIBRARIES, NO_LIBRARY
from runner.analysis.runs.cases import DEVICES, Case, Origin
from runner.analysis.runs.metrics import Metric
from runner.analysis.runs.records import Coverage, LeftOut
from runner.envs.build.recipes import Recipe, recipes
from runner.settings import Cases, Settings
from runner.sources.catalogue import choice
from runner.sources.catalogue.choice import Catalogues
from runner.sources.catalogue.operators import CatalogueFuzzer, CatalogueOperator
from runner.sources.exact.case_files import MOST_CASES, Line, read_lines, step_line
from runner.sources.fuzzed import operator_sources, space
from runner.sources.fuzzed.api import DoesNotApply, Operator
from runner.sources.fuzzed.fuzzer import Fuzzer
from runner.sources.setting_checks import check_settings

# Cases per operator and device by default: a few operators get more each than a whole suite.
_CASES_IN_ALL, _FEWEST_CASES, _MOST_CASES_EACH = 600, 32, 96
_FEWEST_IN_SWEEP = 8
# Each measurement of one takes two new processes, and perhaps two compilations.
_FIRST_CALLS_IN_ALL = 4
_EVEN_GRADIENT = re.compile(r"\.(sum|mean)\(\)\.backward\(\)")


@dataclass(frozen=True)
class Selection:
    """What the settings ask for, as far as can be told without looking into an environment.

    libraries        those that could be meant
    other_libraries  those that could be meant if the sides have none of the first
    named            the built-in operators and the suite's, which --op looks among first
    """

    asked: Cases
    libraries: tuple[str, ...]
    operators: tuple[Operator, ...]
    recipe: Recipe | None = None
    lines: tuple[Line, ...] = ()
    other_libraries: tuple[str, ...] = ()
    named: tuple[Operator, ...] = ()
    left_out: tuple[LeftOut, ...] = ()

    @property
    def is_whole_suite(self) -> bool:
        s = self.asked
        return not (self.recipe or s.ops or s.stmt or s.suite or self.lines)

    @property
    def is_step(self) -> bool:
        return bool(self.lines) and all(each.model for each in self.lines)

    def of_library(self, library: str) -> "Selection":
        operators = [each for each in self.operators if each.library == library]
        named = tuple(each for each in self.named if each.library == library)
        return replace(self, libraries=(library,), operators=tuple(operators), named=named)

    @property
    def patterns(self) -> list[str]:
        """The names and globs to look for in the catalogue, once the library is known."""
        if self.asked.all:
            return list(self.asked.ops) or ["*"]
        own = {each.name for each in self.operators}
        return [each for each in self.asked.ops if each not in own]

    def with_catalogue(self, found: Catalogues, warn: Callable[[str], None]) -> "Selection":
        """An operator that was selected already keeps its name."""
        [library], patterns = self.libraries, self.patterns
        own = {each.name: each for each in self.operators}
        if found.ref.error and self.asked.all:
            warn(f"ref has no catalogue ({found.ref.error}), so the built-in suite is used")
            own = {e.name: e for e in _matching(self.named, patterns)} | own
        for pattern in patterns:
            if not _matching(list(own.values()), [pattern]):
                choice.check_known(library, pattern, found, (each.name for each in self.named))
        operators, left_out = choice.choose(library, patterns, found)
        left_out = [each for each in left_out if each.op not in own]
        for each in () if self.asked.all else left_out:
            warn(f"{each.op} was left out: {each.reason}")
        operators = [each for each in operators if each.name not in own]
        if not (own or operators):
            raise UserError(f"{left_out[0].op} cannot be measured: {left_out[0].reason}")
        return replace(self, operators=(*own.values(), *operators), left_out=tuple(left_out))

    def coverage(self, cases: Sequence[Case]) -> Coverage:
        drawn = {each.op for each in cases}
        unfit = [
            LeftOut(each.name, "it takes none of the dtypes, shapes and devices of this run")
            for each in self.operators
            if each.name not in drawn
        ]
        return Coverage(len(self.operators) + len(self.left_out), (*self.left_out, *unfit))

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
        asked = self.asked
        fuzzers: list[Fuzzer] = []
        for device in () if self.lines else devices:
            drawn_from = space.UNARY_FUZZER if self.recipe else space.BROAD[device]
            if asked.max_numel:
                drawn_from = drawn_from.capped(asked.max_numel)
            threads = asked.threads if asked.threads and device == "cpu" else (1,)
            for op in self.operators:
                dtypes = asked.dtypes or (self.recipe.dtypes if self.recipe else op.dtypes)
                rest = threads, asked.shapes, asked.seed
                if isinstance(op, CatalogueOperator):
                    if dtypes := [each for each in dtypes if each in op.templates.dtypes(device)]:
                        fuzzers.append(CatalogueFuzzer(op, device, drawn_from, dtypes, *rest))
                elif device in op.devices:
                    fuzzers.append(Fuzzer(op, device, drawn_from, dtypes, *rest))
        return [replace(e, metric=m) for m in asked.metrics or [Metric.TIME] for e in fuzzers]

    def cases(self, devices: Sequence[str], note: Callable[[str], None]) -> list[Case]:
        if self.lines:
            exact = {each.id: each for each in self._exact(devices)}
            return self._with_carried(list(exact.values()), devices)
        asked, fuzzers = self.asked, self.fuzzers(devices)
        if (total := sum(self._count(each) + self._fresh(each) for each in fuzzers)) > MOST_CASES:
            raise UserError(f"{total:,} cases are more than the {MOST_CASES:,} that a run can hold")
        if not fuzzers and asked.dtypes:
            first = self.operators[0]
            raise UserError(
                f"no operator takes that --dtype; {first.name} takes {', '.join(first.dtypes)}"
            )
        if _EVEN_GRADIENT.search(asked.stmt or ""):
            note(
                "a sum or a mean gives every value the same gradient, which hides a backward pass "
                "that ignores it; write backward(f(x)) for an uneven one"
            )

        def drawn(fuzzer: Fuzzer, first: int, count: int) -> Iterator[Case]:
            for index in range(first, first + count):
                try:
                    yield fuzzer.case(index)
                except DoesNotApply as reason:
                    if not asked.all:  # A sweep's coverage names those that are left with no case.
                        note(f"{fuzzer.operator.name} was not measured on every --shape: {reason}")

        cases = []
        for fuzzer in fuzzers:
            if not fuzzer.operator.fuzzed:
                cases += [fuzzer.build(0, {"threads": n}, Origin.DRAWN) for n in fuzzer.threads]
                continue
            cases += fuzzer.led_by_ordinary(list(drawn(fuzzer, 0, self._count(fuzzer))))
            # From another index each night, or the first dtypes would get every fresh case.
            fresh = replace(fuzzer, seed=asked.fresh_seed)
            cases += drawn(fresh, asked.fresh_seed, self._fresh(fuzzer))
        if not cases:
            raise UserError("no operator takes a --shape with this number of dimensions")
        return self._with_carried(cases, devices)

    def _with_carried(self, cases: list[Case], devices: Sequence[str]) -> list[Case]:
        drawn = {each.id for each in cases}
        carried = (each for each in self.asked.carried if each.device in devices)
        return cases + [replace(e, origin=Origin.CARRIED) for e in carried if e.id not in drawn]

    def _exact(self, devices: Sequence[str]) -> Iterator[Case]:
        """A line that names no device, or no thread count, runs with each of the run's. The run's
        metrics replace the line's."""
        for line, device in itertools.product(self.lines, devices):
            counts = self.asked.threads if device == "cpu" else ()
            for threads in [line.threads] if line.threads else counts or [1]:
                if line.device in (None, device):
                    case = line.case(self.operators, device, threads, abs(self.asked.seed))
                    for metric in self.asked.metrics or [Metric(line.metric)]:
                        yield replace(case, metric=metric)

    def _fresh(self, fuzzer: Fuzzer) -> int:
        return 0 if fuzzer.metric.needs_new_process else self.asked.fresh

    def _count(self, fuzzer: Fuzzer) -> int:
        if fuzzer.metric.needs_new_process:
            # Beside other metrics, --cases is meant for those.
            given = self.asked.cases if len(self.asked.metrics) == 1 else None
            return given or max(1, _FIRST_CALLS_IN_ALL // len(self.operators))
        if self.asked.cases:
            return self.asked.cases
        if self.asked.all:
            return max(_FEWEST_IN_SWEEP, fuzzer.cases_for_all_dtypes)
        if self.recipe:
            per_dtype = self.recipe.cases_per_dtype
            return len(fuzzer.dtypes) * per_dtype.get(fuzzer.device, min(per_dtype.values()) // 2)
        return min(_MOST_CASES_EACH, max(_FEWEST_CASES, _CASES_IN_ALL // len(self.operators)))


def select(settings: Settings) -> Selection:
    """Raises every error that needs no environment, so that none comes after a long build."""
    check_settings(settings)
    asked, sides = settings.cases, settings.sides
    if asked.model:
        if len(asked.devices) > 1 or len(asked.threads) > 1:
            raise UserError("a model runs on one --device, with one number of --threads")
        libraries = [asked.library] if asked.library else [*LIBRARIES, NO_LIBRARY]
        step = step_line(Path(asked.model), asked.keep_indices)
        return Selection(asked, tuple(libraries), (), lines=(step,))
    if asked.cases_from:
        return _select_exact(settings, Path(asked.cases_from))
    recipe = _recipe(asked, sides.pr)
    libraries = _libraries(settings, recipe)
    own = operator_sources.from_file(Path(asked.suite)) if asked.suite else []
    built_in = [e for e in operator_sources.built_in() if e.name not in {each.name for each in own}]
    named = [each for each in own + built_in if each.library in libraries]
    if asked.ops or recipe:
        operators = _matching(own if asked.all else named, [recipe.op] if recipe else asked.ops)
    else:
        operators = own if own or asked.stmt or asked.all else named
        if asked.dtypes and not own:
            operators = [e for e in operators if set(e.dtypes) & set(asked.dtypes)] or operators
    ready = _libraries_of(operators, asked.ops, libraries)
    others = [each for each in libraries if each not in ready and (asked.ops or asked.all)]
    if (own and not asked.ops and not ready) or (recipe and not operators):
        raise UserError("these operators and statements are not all of one library")
    if asked.stmt:
        code = [
            (sides.setup, sides.ref_setup, asked.stmt),
            (sides.setup, sides.new_setup, sides.new_stmt or asked.stmt),
        ]
        operators += [operator_sources.from_statement(asked.stmt, each, code) for each in libraries]
        if len(libraries) == len(operators) == len(LIBRARIES) and not (
            operators[0].fuzzed or others
        ):
            libraries = [*libraries, NO_LIBRARY]
            operators.append(replace(operators[-1], library=NO_LIBRARY))
    return Selection(
        asked,
        tuple(ready or libraries),
        tuple(operators),
        recipe,
        other_libraries=tuple(others if ready else ()),
        named=tuple(named),
    )


def _matching(operators: Sequence[Operator], patterns: Sequence[str]) -> list[Operator]:
    return [e for e in operators if any(e.name == p or fnmatchcase(e.name, p) for p in patterns)]


def _libraries_of(
    operators: Sequence[Operator], ops: Sequence[str], libraries: Sequence[str]
) -> list[str]:
    """Those in which `operators` have all the names that were asked for. A glob is no name."""
    names = ({each.name for each in operators if each.library == e} for e in libraries)
    return [each for each, own in zip(libraries, names, strict=True) if own and own >= set(ops)]


def _select_exact(settings: Settings, path: Path) -> Selection:
    s = settings.cases
    if any((s.ops, s.all, s.stmt, s.recipe, s.dtypes, s.shapes, s.cases, s.max_numel)):
        raise UserError(
            "--cases-from gives the cases whole, so it goes with no option that draws them"
        )
    lines = read_lines(path, s.case_ids)
    offered = (
        operator_sources.from_file(Path(s.suite)) if s.suite else []
    ) + operator_sources.built_in()
    operators = {(each.library, each.name): each for each in reversed(offered)}
    libraries = _libraries(settings, None)
    if len(libraries) == len(LIBRARIES) and all(e.stmt and not e.inputs for e in lines):
        libraries.append(NO_LIBRARY)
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
    chosen_otherwise = asked.stmt or asked.suite or asked.all
    if asked.recipe is not None:
        if asked.recipe not in recipes():
            raise UserError(
                f"there is no recipe {asked.recipe}; there are {', '.join(map(str, recipes()))}"
            )
        if chosen_otherwise or asked.ops:
            raise UserError(
                "--recipe names the operator, so it goes with no --op, --all, --stmt or --suite"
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
