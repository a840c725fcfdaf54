"""The source of fuzzed cases: built-in operators, a suite's, a statement, or a catalogue's."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from runner.analysis.errors import UserError
from runner.analysis.runs.calls import LIBRARIES, NO_LIBRARY
from runner.analysis.runs.cases import Case, Origin
from runner.analysis.runs.records import LeftOut
from runner.explain.hunting_ground import CaseSupply
from runner.hosts.interface import Hosts
from runner.settings import Resources, Settings
from runner.sides.compiled_code import speaks_of_jax
from runner.sources.catalogue import choice
from runner.sources.catalogue.examples import ExampleFuzzer, ExampleOperator
from runner.sources.catalogue.operators import CatalogueFuzzer, CatalogueOperator
from runner.sources.exact.case_files import MOST_CASES
from runner.sources.fuzzed import statement, suites
from runner.sources.fuzzed.api import DoesNotApply, Operator
from runner.sources.fuzzed.fuzzer import Fuzzer
from runner.sources.fuzzed.space import BROAD, Space
from runner.sources.source import SHAPING, Source, Warn

_WHOLE_SUITE_BUDGET = 600.0
# Cases per operator and device by default: a few operators get more each than a whole suite.
_CASES_IN_ALL, _FEWEST_CASES, _MOST_CASES_EACH = 600, 32, 96
# Of a metric that takes new processes, and perhaps two compilations, for each measurement.
_DEAR_CASES_IN_ALL = 4
# Each takes seconds to compile, on each side.
_COMPILED_CASES_IN_ALL = 8


class FuzzedOperators(Source):
    """`offered` are the suite's operators and the built-in ones, which --op looks among first."""

    takes: Collection[str] = SHAPING
    left_out: Sequence[LeftOut] = ()

    def __init__(self, settings: Settings, resources: Resources) -> None:
        super().__init__(settings, resources)
        self._suite = suites.from_file(Path(self.asked.suite)) if self.asked.suite else []
        self._choose_among(self._candidate_libraries())

    def _choose_among(self, candidates: list[str]) -> None:
        suite = self._suite
        replaced = {op.name for op in suite}
        built_in = [op for op in suites.built_in() if op.name not in replaced]
        self.offered = [op for op in suite + built_in if op.library in candidates]
        self.operators = self._chosen(suite)
        ready = list(filter(self._needs_no_catalogue, candidates))
        if suite and not (self.patterns or ready):
            raise UserError("these operators and statements are not all of one library")
        self.libraries = ready or candidates
        self._second_choices = [name for name in candidates if name not in self.libraries]
        if self.asked.stmt:
            self._add_statement(self.asked.stmt, candidates)
        elif not (self.operators or self.patterns):
            raise UserError(f"{candidates[0]} has no built-in operators; add --all, or --op NAME")

    def defaults(self) -> dict[str, Any]:
        is_whole_suite = not (self.patterns or self.asked.stmt or self.asked.suite)
        return {"budget": _WHOLE_SUITE_BUDGET} if is_whole_suite else {}

    @property
    def patterns(self) -> Sequence[str]:
        """The names and globs of the operators that are wanted."""
        return self.asked.ops

    def _candidate_libraries(self) -> list[str]:
        packages = [op.library for op in self._suite if op.library not in LIBRARIES]
        if packages and not self.asked.library:
            return packages[:1]
        return statement.candidate_libraries(self.settings)

    def _chosen(self, suite: list[Operator]) -> list[Operator]:
        """Before any catalogue has been read."""
        if self.patterns:
            return matching(self.offered, self.patterns)
        if suite or self.asked.stmt:
            return suite
        dtypes = set(self.asked.dtypes)
        return [op for op in self.offered if dtypes.intersection(op.dtypes)] or self.offered

    def _needs_no_catalogue(self, library: str) -> bool:
        """Whether it has operators of all the names that were asked for. A glob is no name."""
        names = {op.name for op in self.operators if op.library == library}
        return bool(names) and names.issuperset(self.asked.ops)

    def _add_statement(self, stmt: str, libraries: Sequence[str]) -> None:
        sides = self.settings.sides
        code = [
            (sides.setup, sides.ref_setup, stmt),
            (sides.setup, sides.new_setup, sides.new_stmt or stmt),
        ]
        added = [statement.as_operator(stmt, library, code) for library in libraries]
        needs_library = self.operators or self.patterns or added[0].fuzzed
        if len(libraries) == len(LIBRARIES) and not needs_library:
            self.libraries = [*libraries, NO_LIBRARY]
            added.append(replace(added[-1], library=NO_LIBRARY))
        self.operators = self.operators + added

    def look_into(self, hosts: Hosts, warn: Warn) -> None:
        """A library that needs its catalogue is taken only if the sides share no other."""
        if self._follows_the_sides() and (named := self._named_package(hosts)):
            self._choose_among([named])
        try:
            library = hosts.shared_library(self.libraries)
        except UserError as error:
            if not (self.patterns and self._second_choices):
                advice = "; name the package to sweep with --library" * self._follows_the_sides()
                raise type(error)(f"{error}{advice}") from None
            library = hosts.shared_library([*self.libraries, *self._second_choices])
        self.narrow_to(library)
        code = [self.asked.stmt or "", self.settings.sides.setup, self.settings.sides.ref_setup]
        code += [op.setup for op in self.operators]
        is_plain = library in ("numpy", NO_LIBRARY) and not speaks_of_jax(code)
        if self.settings.method.compile and is_plain:
            raise UserError(f"--compile is for PyTorch and JAX, and these are cases of {library}")
        if patterns := self.catalogue_patterns():
            if library not in LIBRARIES and (self.asked.dtypes or self.asked.shapes):
                raise UserError(f"the examples of {library} take no --dtype and no --shape")
            self.add_catalogue(hosts.inspect(partial(choice.catalogues, library, patterns)), warn)

    def _follows_the_sides(self) -> bool:
        """Whether the operators are those of the package that the sides were built for. Code of
        the user's own may put that package to work in an operator that is known already."""
        has_code = self.asked.stmt or self.settings.sides.setup or self._suite
        is_known = has_code and self.operators and not self.catalogue_patterns()
        return bool(self.patterns) and not (self.asked.library or is_known)

    def _named_package(self, hosts: Hosts) -> str | None:
        """A built-in operator that it has no namesake of is meant as it is."""
        if (named := hosts.inspect(choice.library_named_by)) is None or named in LIBRARIES:
            return None
        if self.operators and not self.catalogue_patterns():
            found = hosts.inspect(partial(choice.catalogues, named, self.patterns))
            return named if found.ref.entries else None
        return named

    def narrow_to(self, library: str) -> None:
        self.libraries = [library]
        self.operators = [op for op in self.operators if op.library == library]
        self.offered = [op for op in self.offered if op.library == library]

    def catalogue_patterns(self) -> Sequence[str]:
        names = {op.name for op in self.operators}
        return [pattern for pattern in self.patterns if pattern not in names]

    def add_catalogue(self, found: choice.Catalogues, warn: Warn) -> None:
        """An operator that was chosen already keeps its name."""
        patterns, taken = self.catalogue_patterns(), {op.name for op in self.operators}
        for pattern in patterns:
            if not matching(self.operators, [pattern]):
                choice.check_known(self.library, pattern, found, [op.name for op in self.offered])
        operators, left_out = choice.choose(self.library, patterns, found)
        self.operators += [op for op in operators if op.name not in taken]
        self.left_out = [gap for gap in left_out if gap.op not in taken]
        for gap in self.left_out:
            self._tell_gap(f"{gap.op} was left out: {gap.reason}", warn)
        if not self.operators:
            raise UserError(f"{left_out[0].op} cannot be measured: {left_out[0].reason}")

    def _tell_gap(self, text: str, warn: Warn) -> None:
        warn(text)

    def runs_on(self) -> set[str]:
        return {device for op in self.operators for device in op.devices}

    def cases(self, devices: Sequence[str], warn: Warn) -> list[Case]:
        fuzzers = self.fuzzers(devices)
        total = sum(self._count(fuzzer) + self._fresh_count(fuzzer) for fuzzer in fuzzers)
        if total > MOST_CASES:
            raise UserError(f"{total:,} cases are more than the {MOST_CASES:,} that a run can hold")
        if not fuzzers and self.asked.dtypes:
            first = self.operators[0]
            raise UserError(
                f"no operator takes that --dtype; {first.name} takes {', '.join(first.dtypes)}"
            )
        statement.check_gradient(self.asked.stmt or "", warn)
        if not (cases := [case for fuzzer in fuzzers for case in self._cases_of(fuzzer, warn)]):
            raise UserError("no operator takes a --shape with this number of dimensions")
        return cases

    def supplies(self, devices: Sequence[str]) -> list[CaseSupply]:
        return [fuzzer.supply() for fuzzer in self.fuzzers(devices)]

    def fuzzers(self, devices: Sequence[str]) -> list[Fuzzer]:
        fuzzers = [self._fuzzer(op, device) for device in devices for op in self.operators]
        return [
            replace(fuzzer, metric=metric)
            for metric in self.metrics
            for fuzzer in fuzzers
            if fuzzer
        ]

    def _fuzzer(self, op: Operator, device: str) -> Fuzzer | None:
        asked, space = self.asked, self._space(device)
        space = space.capped(asked.max_numel) if asked.max_numel else space
        dtypes: Sequence[str] = asked.dtypes or self._dtypes(op)
        rest = self.threads(device), asked.shapes, asked.seed
        if isinstance(op, ExampleOperator):
            return ExampleFuzzer(op, device, space, (), *rest, most=asked.max_numel)
        if not isinstance(op, CatalogueOperator):
            return Fuzzer(op, device, space, dtypes, *rest) if device in op.devices else None
        dtypes = [dtype for dtype in dtypes if dtype in op.templates.dtypes(device)]
        return CatalogueFuzzer(op, device, space, dtypes, *rest) if dtypes else None

    def _space(self, device: str) -> Space:
        return BROAD[device]

    def _dtypes(self, op: Operator) -> Sequence[str]:
        return op.dtypes

    def _cases_of(self, fuzzer: Fuzzer, warn: Warn) -> list[Case]:
        def drawn(fuzzer: Fuzzer, first: int, count: int) -> Iterator[Case]:
            for index in range(first, first + count):
                try:
                    yield fuzzer.case(index)
                except DoesNotApply as reason:
                    name = fuzzer.operator.name
                    if self.asked.shapes:
                        self._tell_gap(f"{name} was not measured on every --shape: {reason}", warn)

        if not fuzzer.operator.fuzzed:
            return [fuzzer.build(0, {"threads": count}, Origin.DRAWN) for count in fuzzer.threads]
        fixed = fuzzer.led_by_ordinary(list(drawn(fuzzer, 0, self._count(fuzzer))))
        # From another index each night, or the first dtypes would get every fresh case.
        seed = self.asked.fresh_seed
        return [*fixed, *drawn(replace(fuzzer, seed=seed), seed, self._fresh_count(fuzzer))]

    def _fresh_count(self, fuzzer: Fuzzer) -> int:
        return 0 if fuzzer.metric.needs_new_process else self.asked.fresh

    def _count(self, fuzzer: Fuzzer) -> int:
        if self.settings.method.compile and not fuzzer.metric.needs_new_process:
            return self.asked.cases or max(2, _COMPILED_CASES_IN_ALL // len(self.operators))
        if not fuzzer.metric.needs_new_process:
            return self.asked.cases or self._usual_count(fuzzer)
        given = self.asked.cases if len(self.metrics) == 1 else None  # Else it is for the others.
        return given or max(1, _DEAR_CASES_IN_ALL // len(self.operators))

    def _usual_count(self, fuzzer: Fuzzer) -> int:
        if isinstance(fuzzer, ExampleFuzzer):
            return fuzzer.cases_for_all_dtypes
        return min(_MOST_CASES_EACH, max(_FEWEST_CASES, _CASES_IN_ALL // len(self.operators)))


def matching(operators: Sequence[Operator], patterns: Sequence[str]) -> list[Operator]:
    return [
        op
        for op in operators
        if op.name in patterns or any(fnmatchcase(op.name, pattern) for pattern in patterns)
    ]
