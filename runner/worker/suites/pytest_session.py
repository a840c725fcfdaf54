"""A pytest suite: one session for the worker's life, which runs a test whenever it is told to."""

from __future__ import annotations

import gc
import inspect
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

import pytest

from ..loaders.chance import seeded
from ..wire.messages import Listed
from . import pytest_options
from .harness import Harness, Measure, Skipped, is_plain, shortened
from .imports import SuiteFinder
from .pytest_fixture import BenchmarkFixture, Measured

_NAMES = ("benchmark", "codspeed_benchmark")


class Failed(Exception):
    """pytest says so."""


def run_session(suite: Path, finder: SuiteFinder, serve: Callable[[Harness], None]) -> None:
    """It returns only by raising what kept pytest from starting."""
    pytest_options.stand_in_for_plugins()
    session = PytestSuite(finder, serve)
    status = pytest.main(pytest_options.arguments(suite, bool(finder.packages)), [session])
    raise Failed(session.problem or f"pytest ended with status {int(status)}")


class PytestSuite:
    """A plugin, and the harness. Fixtures of wider scope last until a test of another needs them
    gone."""

    def __init__(self, finder: SuiteFinder, serve: Callable[[Harness], None]) -> None:
        self._finder, self._serve = finder, serve
        self._modules: dict[str, Any] = {}
        self._tests: dict[str, dict[str, Any] | Exception] = {}
        self._session: Any = None
        self._reports: list[Any] = []
        self.problem = ""

    def files(self) -> list[str]:
        return list({**self._modules, **self._tests})

    def listed(self, file: str) -> list[Listed]:
        try:
            return list(map(_listed, self._tests_of(file).values()))
        except (Failed, Skipped):
            module = self._modules.get(file)
            if module and b"benchmark" not in module.path.read_bytes():
                return []
            raise

    def run(self, file: str, key: str, values: Sequence[str], measure: Measure) -> None:
        if not (item := self._tests_of(file).get(key)):
            raise LookupError("the suite has no such test with this build")
        with suppress(Exception):  # It is another test's.
            self._session._setupstate.teardown_exact(item)
        self._run(item, measure)
        if not self._fixture.was_used:
            raise Skipped("it never calls its fixture `benchmark`")
        if self._fixture.wants_plain_run:
            self._run(item, None)

    def _run(self, item: Any, measure: Measure | None) -> None:
        self._fixture, self._reports = BenchmarkFixture(item, measure), []
        with seeded():
            item.ihook.pytest_runtest_protocol(item=item, nextitem=item.parent)
        _raise_unless_passed(self._reports)

    def _tests_of(self, file: str) -> dict[str, Any]:
        if file not in self._tests:
            try:
                with seeded():
                    items = list(_items_in(self._modules[file]))
                config = self._session.config
                config.hook.pytest_collection_modifyitems(
                    session=self._session, config=config, items=items
                )
                self._tests[file] = {item.nodeid: item for item in items if _is_benchmark(item)}
            except (Failed, Skipped) as error:
                self._tests[file] = error
            gc.freeze()
        if isinstance(tests := self._tests[file], Exception):
            raise tests
        return tests

    @pytest.fixture(name="benchmark")
    def _benchmark(self) -> BenchmarkFixture:
        return self._fixture

    @pytest.fixture(name="codspeed_benchmark")
    def _codspeed_benchmark(self) -> BenchmarkFixture:
        return self._fixture

    @pytest.fixture(name="benchmark_weave")
    def _benchmark_weave(self, benchmark: BenchmarkFixture) -> Any:
        return benchmark.weave

    def pytest_addoption(self, parser: Any) -> None:
        pytest_options.add_flags(parser)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Iterator[None]:
        args[:] = pytest_options.without_hindrances(args)
        # A conftest.py may have hooks of the plugins that are blocked.
        early_config.pluginmanager.check_pending = lambda: None
        self._finder.lead()
        outcome: Any = yield
        self.problem = str(outcome.excinfo[1]) if outcome.excinfo else ""

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        config.option.timeout = 0  # That of pytest-timeout.
        for name in _NAMES:
            config.addinivalue_line("markers", f"{name}: runner times it")

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        """At first the files are only noted, so that one which crashes costs only itself."""
        is_file = isinstance(collector, pytest.Module) and not isinstance(collector, pytest.Package)
        if self._session or not is_file:
            return None
        self._modules[collector.nodeid] = collector
        self._finder.files.add(collector.path)
        return pytest.CollectReport(collector.nodeid, "passed", None, [])

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._tests[report.nodeid] = Failed(_reason(report))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> None:
        self._session = session
        self._serve(self)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: Any) -> Iterator[None]:
        runtest = item.runtest

        def measured() -> None:
            with suppress(Measured):
                if set(_NAMES).isdisjoint(getattr(item, "fixturenames", ())):
                    self._fixture.whole_test(_body(item, runtest))
                else:
                    runtest()

        item.runtest = measured
        yield
        item.runtest = runtest

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._reports.append(report)


def _body(item: Any, runtest: Callable[[], None]) -> Callable[[], Any]:
    """Without pytest's hooks around it, unless it takes a plugin to run."""
    if type(item) is not pytest.Function or inspect.iscoroutinefunction(item.obj):
        return runtest
    return partial(item.obj, **{name: item.funcargs[name] for name in item._fixtureinfo.argnames})


def _items_in(collector: Any) -> Iterator[Any]:
    report = collector.ihook.pytest_make_collect_report(collector=collector)
    _raise_unless_passed([report])
    for node in report.result:
        yield from [node] if isinstance(node, pytest.Item) else _items_in(node)


def _is_benchmark(item: Any) -> bool:
    fixtures = getattr(item, "fixturenames", ())
    return any(name in fixtures or item.get_closest_marker(name) for name in _NAMES)


def _listed(item: Any) -> Listed:
    """Parameters that are no plain values are known together, by their part of the test's id."""
    if not (spec := getattr(item, "callspec", None)):
        return Listed(item.nodeid, item.nodeid, item.nodeid)
    features = {name: value for name, value in spec.params.items() if is_plain(value)}
    if others := [name for name in spec.params if name not in features]:
        told = "-".join(map(str, features.values())).split("-")
        words = [word for word in spec.id.split("-") if word not in told]
        features["/".join(others)] = shortened("-".join(words) or spec.id)
    return Listed(item.nodeid[: -len(spec.id) - 2], item.nodeid, item.nodeid, (), features)


def _raise_unless_passed(reports: Sequence[Any]) -> None:
    for report in sorted(reports, key=lambda report: not report.failed):
        if not report.passed:
            raise (Failed if report.failed else Skipped)(_reason(report))


def _reason(report: Any) -> str:
    if isinstance(report.longrepr, tuple):
        return str(report.longrepr[2]).replace("Skipped: ", "", 1)
    errors = [line[1:].strip() for line in report.longreprtext.splitlines() if line[:2] == "E "]
    return str(next(iter(errors), report.longreprtext.strip().rpartition("\n")[2]))
