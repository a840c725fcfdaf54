"""Writes the script for one case: imports, inputs, set-up, and the statement measured or called."""

import math
from collections.abc import Callable, Sequence

from runner.analysis.findings.finding import Kind
from runner.analysis.runs.calls import NO_LIBRARY
from runner.analysis.runs.metrics import Metric
from runner.explain.reproducer import gauges, source
from runner.explain.reproducer.dialects import Dialect, Numpy, Torch
from runner.explain.reproducer.exact_inputs import ExactInputs
from runner.explain.reproducer.header import header
from runner.explain.reproducer.inputs import Inputs
from runner.explain.reproducer.source import bound_in, embedded, indented, literal
from runner.explain.reproducer.subject import BySide, Subject
from runner.sides.input_bytes import renewed
from runner.worker.loaders.statement import names_in

RESULT = "result"
# In seconds: one timing, all of them, and making one element of an input.
_TIMING, _ALL_TIMINGS, _MAKING = 0.001, 0.1, 3e-8
_FEWEST_TIMINGS, _MOST_TIMINGS, _COLD_TIMINGS = 3, 100, 9
_BALLAST = "2**28"
# In a new process glibc returns large blocks to the system after each call, and the page faults
# that follow can dwarf a change. It keeps blocks up to the largest that it has freed, or 32 MB.
_WARM_HEAP = "bytes(30_000_000)  # Freeing this makes malloc keep memory, as a long program does."
_LARGE_ELEMENTS = 2**13


def script(subject: Subject, exact: bool = False, shown: str = RESULT) -> str:
    """`shown` is the expression that the script of a mismatch prints."""
    return _Script(subject, exact).text(shown)


class _Script:
    def __init__(self, subject: Subject, exact: bool) -> None:
        self._subject, self._case, self._exact = subject, subject.case, exact
        self._inputs = [each.name for each in self._case.inputs]
        self._taken = subject.names | {*self._inputs, *self._case.args}
        self._taken |= set().union(*map(bound_in, subject.code))
        self._modules: dict[str, str] = {}
        self._is_torch = subject.library == "torch"
        say: Dialect = Torch(self._case.device) if self._is_torch else Numpy(self._free("rng"))
        free, self._say = self._free, say
        self._maker = ExactInputs(say, free, self._is_torch) if exact else Inputs(say, free)

    def text(self, shown: str) -> str:
        subject = self._subject
        measured = {Metric.MEMORY: self._peak, Metric.FIRST_CALL: self._first_call}
        metric = self._case.metric
        body = measured.get(metric, self._timed)() if subject.is_timed else self._called(shown)
        body[0][:0] = self._preamble() + self._say.preamble()
        finishing = gauges.finishing(self._module, self._free) if subject.leaves_work else []
        paragraphs = [*self._maker.definitions(), finishing, *body]
        threads = self._either([literal(str(each)) for each in subject.threads])
        early = gauges.empty_caches(self._module, self._free) if metric.needs_new_process else []
        if subject.takes_side:
            early.append(f'{self._free("NEW")} = {self._module("sys")}.argv[1:] != ["ref"]')
        if subject.library == "numpy":
            early.append(f'{self._module("os")}.environ["OMP_NUM_THREADS"] = {threads}')
        imports = [
            f"import {module}" + f" as {name}" * (name != module)
            for module, name in sorted(self._modules.items())
        ]
        top = [*header(subject, self._exact), *imports]
        paragraphs = [top, early + self._library_imports(), *paragraphs]
        return "\n\n".join("\n".join(each) for each in paragraphs if each) + "\n"

    def _library_imports(self) -> list[str]:
        names = self._subject.names
        if self._subject.library == NO_LIBRARY:
            return []
        if not self._is_torch:
            return ["import numpy as np", *["import numpy"] * ("numpy" in names)]
        functional = ["import torch.nn.functional as F"] * ("F" in names)
        return [*["import numpy as np"] * self._exact, "import torch", *functional]

    def _preamble(self) -> list[str]:
        subject, case = self._subject, self._case
        is_large = case.elements >= _LARGE_ELEMENTS and case.metric.times_repeated_calls
        lines = [_WARM_HEAP] * (subject.is_timed and is_large and case.device == "cpu")
        if self._is_torch:
            lines.append(f"torch.set_num_threads({self._either(list(map(str, subject.threads)))})")
            lines.append("torch.manual_seed(0)")
        elif subject.library == "numpy" and any("random" in each for each in subject.code):
            lines.append("np.random.seed(0)")
        if "random" in subject.names:
            lines.append(f"{self._module('random')}.seed(0)")
        given = {"device": self._case.device, **self._case.args}
        return lines + [f"{k} = {literal(v)}" for k, v in given.items() if k in subject.names]

    def _setups(self, setups: Sequence[BySide]) -> list[str]:
        return [line for each in setups for line in self._by_side(each, embedded)]

    def _called(self, shown: str) -> list[list[str]]:
        subject = self._subject
        made = self._maker.lines(self._case, subject.extreme)
        lines = self._setups(subject.setups)
        if subject.needs_later_call:
            lines += self._by_side(subject.stmts, embedded)
        if subject.needs_new_values:
            lines += self._maker.refills(renewed(self._case))
            lines += filter(None, [self._case.forward_pass])
        if subject.kind is Kind.FAILED:
            lines += self._by_side(subject.stmts, embedded)
            return [made, [*lines, self._print("no error")]]
        lines += self._by_side(subject.stmts, self._assigning)
        return [made, [*lines, self._print("", f", {literal(f'{shown} =')}, {shown}")]]

    def _assigning(self, stmt: str) -> str:
        code = embedded(source.assigning(RESULT, stmt))
        if self._subject.leaves_work:
            return f"{code}\n{RESULT} = {self._free('finish')}({RESULT})"
        return code

    def _peak(self) -> list[list[str]]:
        once, before_each = self._making()
        call, prepare = f"{self._free('call')}()", f"{self._free('prepare')}()"
        preparing = [f"def {prepare}:", *indented(*before_each)] * bool(before_each)
        again = [prepare] * bool(before_each)
        warm_up = [*again, f"{call}  # A first call may fill caches.", *again]
        gauged = gauges.peak_lines(self._subject, call, self._module)
        printed = self._print("{peak:,} bytes at the peak")
        return [once, preparing, self._function(), [*warm_up, *gauged, printed]]

    def _first_call(self) -> list[list[str]]:
        wait = ["torch.cuda.synchronize()"] * (self._case.device == "cuda")
        now, start = f"{self._module('time')}.perf_counter()", self._free("start")
        timing = [*wait, f"{start} = {now}", f"{self._free('call')}()", *wait]
        printed = self._print(f"{{{now} - {start}:.6f}} s for the first call")
        return [self._making()[0], self._function(), [*timing, printed]]

    def _making(self) -> tuple[list[str], list[str]]:
        """The inputs and the set-up: what runs once, and what before each call."""
        made = self._maker.lines(self._case)
        if self._case.metric is Metric.FRESH:
            return made + self._setups(self._subject.setups), self._refreshing(made)
        if self._subject.is_in_place:
            return self._remaking(made)
        return made + self._setups(self._subject.setups), []

    def _timed(self) -> list[list[str]]:
        subject, (once, before_each) = self._subject, self._making()
        paragraphs, options = [once], []
        if subject.is_cold:
            ballast, flush = self._flushing()
            paragraphs[-1].append(ballast)
            before_each.append(flush)
        if before_each:
            paragraphs.append([f"def {self._free('prepare')}():", *indented(*before_each)])
            options.append(self._free("prepare"))
        if self._case.device == "cuda":
            now = f"return {self._module('timeit')}.default_timer()"
            clock = self._free("clock")
            paragraphs.append([f"def {clock}():", *indented("torch.cuda.synchronize()", now)])
            options.append(f"timer={clock}")
        definition, stmt = self._statement()
        number, repeat = self._counts()
        options += [f"number={number}", f"repeat={repeat}"]
        options += [] if definition else ["globals=globals()"]
        typical = "min" if "min" not in self._taken else f"{self._module('builtins')}.min"
        if subject.is_cold:  # The fastest call would be the least cold.
            typical = f"{self._module('statistics')}.median"
        opening, rest = f"times = {self._module('timeit')}.repeat(", ", ".join(options)
        timing = f"{opening}{stmt}, {rest})"
        if len(timing) > source.WIDTH:
            timing = "\n".join([opening, *indented(f"{stmt},", f"{rest},"), ")"])
        per_call = f"{typical}(times){f' / {number}' * (number > 1)} * 1e6"
        return [*paragraphs, definition, [timing, self._print(f"{{{per_call}:.3f}} us per call")]]

    def _refreshing(self, made: list[str]) -> list[str]:
        again = self._setups([self._subject.remaking])
        if bound_in("\n".join(again)) & set(self._inputs):
            again = made + again
        why = "# A call costs far more on a fresh input than when it is repeated."
        return [why, *_as_globals(again)]

    def _remaking(self, made: list[str]) -> tuple[list[str], list[str]]:
        """For a statement that changes its inputs: what runs once, and what before each call."""
        setups, stmts = self._subject.setups, "\n".join(self._subject.stmts)
        uses_inputs = [any(names_in(e) & set(self._inputs) for e in sides) for sides in setups]
        once = [*uses_inputs, True].index(True)
        data = [
            ("\n".join(source.assignments_of_data(e, stmts)) for e in sides)
            for sides in setups[:once]
        ]
        again = made + self._setups([*((ref, new) for ref, new in data), *setups[once:]])
        why = "# The statement changes its inputs, so each call gets new ones."
        return self._setups(setups[:once]), [why, *_as_globals(again)]

    def _flushing(self) -> tuple[str, str]:
        ballast, why = self._free("ballast"), "# Empties the caches."
        if self._case.device == "cuda":
            make = f'torch.empty({_BALLAST}, dtype=torch.int8, device="cuda")'
            return f"{ballast} = {make}", f"{ballast}.zero_()  {why}"
        return f'{ballast} = b"1" * {_BALLAST}', f"{ballast}[::64]  {why}"

    def _statement(self) -> tuple[list[str], str]:
        """Any function that has to be defined, and what timeit is given."""
        subject = self._subject
        is_simple = all(stmt.isprintable() and not bound_in(stmt) for stmt in subject.stmts)
        if is_simple and not subject.leaves_work:
            return [], self._either(list(map(literal, subject.stmts)))
        return self._function(), self._free("call")

    def _function(self) -> list[str]:
        subject = self._subject
        outside = set(self._case.args).union(*(bound_in(e) for s in subject.setups for e in s))
        inputs = set(self._inputs)

        def function(stmt: str) -> str:
            # As a default, an input is bound afresh in each call, so that `x = x / 2` cannot decay.
            fresh = set() if subject.is_in_place else bound_in(stmt) & inputs
            shared = sorted(bound_in(stmt) & (outside | inputs) - fresh)
            body = [f"global {', '.join(shared)}"] if shared else []
            body.append(self._assigning(stmt) if subject.leaves_work else embedded(stmt))
            defaults = ", ".join(f"{each}={each}" for each in sorted(fresh))
            return "\n".join([f"def {self._free('call')}({defaults}):", *indented(*body)])

        return self._by_side(subject.stmts, function)

    def _counts(self) -> tuple[int, int]:
        """The calls of one timing, and the timings. Short ones escape a busy machine's noise."""
        subject, result = self._subject, self._subject.result
        seconds = max(result.ref_seconds or _TIMING, result.new_seconds or 0)
        number = 1
        if subject.is_in_place:
            seconds += _MAKING * self._case.elements
        elif not subject.is_cold:
            # Where some calls cost far more than most, each timing has to hold both kinds.
            long = [max(e.ref.calls, e.new.calls) for e in result.measurements if e.uneven]
            number = max([1, _one_digit(_TIMING / seconds), *long])
        is_dear = subject.is_cold or self._case.metric is Metric.FRESH
        most = _COLD_TIMINGS if is_dear else _MOST_TIMINGS
        return number, max(
            _FEWEST_TIMINGS, min(most, _one_digit(_ALL_TIMINGS / (number * seconds)))
        )

    def _print(self, text: str, more: str = "") -> str:
        version = "torch {torch.__version__}" if self._is_torch else "numpy {np.__version__}"
        version = "this side" if self._subject.library == NO_LIBRARY else version
        line = f"{version}: {text}".rstrip()
        return f'print(f"{line}"{more})'

    def _either(self, expressions: Sequence[str]) -> str:
        ref, new = expressions
        return ref if ref == new else f"{new} if {self._free('NEW')} else {ref}"

    def _by_side(self, sides: BySide, write: Callable[[str], str]) -> list[str]:
        ref, new = (write(each) if each.strip() else "" for each in sides)
        if ref == new:
            return [ref] if ref else []
        flag = self._free("NEW")
        if not (ref and new):
            return [f"if {flag}:" if new else f"if not {flag}:", *indented(ref or new)]
        return [f"if {flag}:", *indented(new), "else:", *indented(ref)]

    def _module(self, name: str) -> str:
        """Imports it, under a name that the case leaves alone."""
        return self._modules.setdefault(name, self._free(name))

    def _free(self, name: str) -> str:
        return self._free(f"{name}_") if name in self._taken else name


def _as_globals(lines: list[str]) -> list[str]:
    names = ", ".join(sorted(bound_in("\n".join(lines))))
    return [f"global {names}", *lines] if names else lines


def _one_digit(value: float) -> int:
    return int(round(value, -math.floor(math.log10(value))))
