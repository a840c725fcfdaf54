"""Writes the script for one case: imports, inputs, set-up, and the statement measured or called."""

import math
from collections.abc import Callable, Sequence

from runner.analysis.findings.finding import Kind
from runner.analysis.findings.leaks import longest_run, marks
from runner.analysis.runs.calls import LIBRARIES, NO_LIBRARY
from runner.analysis.runs.metrics import FRESH, Metric, Unit
from runner.explain.reproducer import gauges, source
from runner.explain.reproducer.claim import BySide, Claim
from runner.explain.reproducer.dialects import Dialect, TorchDialect
from runner.explain.reproducer.exact_inputs import ExactInputs
from runner.explain.reproducer.header import header
from runner.explain.reproducer.inputs import PlainInputs
from runner.explain.reproducer.source import bound_in, embedded, indented, literal
from runner.meters.gauge import GaugeMeter
from runner.meters.meter import meter_of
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


def script(claim: Claim, exact: bool = False, shown: str = RESULT) -> str:
    """`shown` is the expression that the script of a mismatch prints."""
    if claim.case.metric is Metric.IMPORTS:
        return "\n".join([*header(claim, exact=False), *gauges.import_lines(claim), ""])
    return _Script(claim, exact).text(shown)


class _Script:
    def __init__(self, claim: Claim, exact: bool) -> None:
        self._claim, self._case, self._exact = claim, claim.case, exact
        self._inputs = [x.name for x in self._case.inputs]
        self._taken = claim.names | {*self._inputs, *self._case.args}
        self._taken |= set().union(*map(bound_in, claim.code))
        self._modules: dict[str, str] = {}
        self._is_torch = claim.library == "torch"
        dialect = TorchDialect(self._case.device) if self._is_torch else Dialect(self._free("rng"))
        self._dialect = dialect
        has_numpy = claim.library == "numpy" or claim.is_built_on_numpy
        self._seeds_numpy = has_numpy and any("random" in code for code in claim.code)
        self._maker = (ExactInputs if exact else PlainInputs)(dialect, self._free)

    def text(self, shown: str) -> str:
        claim = self._claim
        metric = self._case.metric
        measured = {
            Metric.TIME: self._timed,
            Metric.FIRST_CALL: self._first_call,
            Metric.RETAINED: self._retained,
        }
        body = measured.get(metric.base, self._gauged)() if claim.is_timed else self._called(shown)
        body[0][:0] = self._preamble() + self._dialect.preamble
        finishing = gauges.finishing(self._module, self._free) if claim.leaves_work else []
        paragraphs = [*self._maker.definitions(), finishing, *body]
        threads = self._either([literal(str(count)) for count in claim.threads])
        early = gauges.empty_caches(self._module, self._free) if metric.needs_new_process else []
        if claim.takes_side:
            early.append(f'{self._free("NEW")} = {self._module("sys")}.argv[1:] != ["ref"]')
        if claim.library == "numpy" or claim.is_built_on_numpy:
            early.append(f'{self._module("os")}.environ["OMP_NUM_THREADS"] = {threads}')
        several = gauges.in_several_processes(self._module, self._free) if claim.in_several else []
        imports = [
            f"import {module}" if name == module else f"import {module} as {name}"
            for module, name in sorted(self._modules.items())
        ]
        top = [*header(claim, self._exact), *imports]
        paragraphs = [top, several, early + self._library_imports(), *paragraphs]
        return "\n\n".join("\n".join(paragraph) for paragraph in paragraphs if paragraph) + "\n"

    def _library_imports(self) -> list[str]:
        library, names = self._claim.library, self._claim.names
        is_package = library not in (*LIBRARIES, NO_LIBRARY)
        unbound = names - set().union(*map(bound_in, self._claim.code))
        draws = is_package and ("np" in unbound or bool(self._inputs) or self._seeds_numpy)
        is_wanted = {
            "import numpy as np": library == "numpy" or self._exact or draws,
            "import numpy": "numpy" in names
            and (library == "numpy" or ("numpy" in unbound and is_package)),
            "import torch": library == "torch",
            "import torch.nn.functional as F": library == "torch" and "F" in names,
        }
        return [line for line in is_wanted if is_wanted[line]]

    def _preamble(self) -> list[str]:
        claim, case = self._claim, self._case
        is_large = (
            case.elements >= _LARGE_ELEMENTS or case.load.is_found
        ) and case.metric.times_repeated_calls
        lines = [_WARM_HEAP] if claim.is_timed and is_large and case.device == "cpu" else []
        if self._is_torch:
            lines.append(f"torch.set_num_threads({self._either(list(map(str, claim.threads)))})")
            lines.append("torch.manual_seed(0)")
        elif self._seeds_numpy:
            lines.append("np.random.seed(0)")
        if "random" in claim.names:
            lines.append(f"{self._module('random')}.seed(0)")
        given = {"device": self._case.device, **self._case.args}
        return lines + [f"{name} = {literal(given[name])}" for name in given if name in claim.names]

    def _setups(self, setups: Sequence[BySide]) -> list[str]:
        return [line for sides in setups for line in self._by_side(sides, embedded)]

    def _called(self, shown: str) -> list[list[str]]:
        claim = self._claim
        made = self._maker.lines(self._case, claim.extreme)
        lines = self._setups(claim.setups)
        if claim.needs_later_call:
            lines += self._by_side(claim.stmts, embedded)
        if claim.needs_new_values:
            lines += self._maker.refills(renewed(self._case))
            lines += filter(None, [claim.forward_pass])
        if claim.kind is Kind.FAILED:
            lines += self._by_side(claim.stmts, embedded)
            return [made, [*lines, self._print("no error")]]
        lines += self._by_side(claim.stmts, self._assigning)
        return [made, [*lines, self._print("", f", {literal(f'{shown} =')}, {shown}")]]

    def _assigning(self, stmt: str) -> str:
        code = embedded(source.assigning(RESULT, stmt))
        if self._claim.leaves_work:
            return f"{code}\n{RESULT} = {self._free('finish')}({RESULT})"
        return code

    def _gauged(self) -> list[list[str]]:
        once, before_each = self._making()
        call = f"{self._free('call')}()"
        again = [f"{self._free('prepare')}()"] if before_each else []
        warm_up = [*again, f"{call}  # A first call may fill caches.", *again]
        paragraphs, metric = (
            [once, self._preparing(before_each), self._function()],
            self._case.metric,
        )
        if isinstance(meter := meter_of(metric), GaugeMeter):
            gauge = self._free("gauge")
            what = metric.label if metric.unit is Unit.COUNT else f"{metric.unit} of {metric.label}"
            printed = self._print(f"{{{gauge}({self._free('call')}):,}} {what}")
            return [*paragraphs, [meter.source(gauge)], [*warm_up, printed]]
        peak = gauges.peak_lines(self._claim, call, self._module)
        return [*paragraphs, [*warm_up, *peak, self._print("{peak:,} bytes at the peak")]]

    def _retained(self) -> list[list[str]]:
        made, free = self._maker.lines(self._case), self._free
        once, before_each = made + self._setups(self._claim.setups), list[str]()
        if marks(self._claim.result, FRESH):
            before_each = _as_globals(made + self._setups([self._claim.remaking]))
        calls, in_use = longest_run(self._claim.result), free("in_use")
        each = [f"{free('prepare')}()"] * bool(before_each) + [f"{free('call')}()"]
        loop = [f"{free('before')} = {in_use}()", f"for _ in range({calls}):", *indented(*each)]
        kept = f"({in_use}() - {free('before')}) // {calls}"
        return [
            once,
            self._preparing(before_each),
            self._function(),
            gauges.in_use_lines(self._claim, in_use, self._module),
            ["for _ in range(2):  # The first round fills any cache.", *indented(*loop)],
            [self._print(f"{{max(0, {kept}):,}} bytes kept by each call")],
        ]

    def _first_call(self) -> list[list[str]]:
        wait = ["torch.cuda.synchronize()"] if self._case.device == "cuda" else []
        now, start = f"{self._module('time')}.perf_counter()", self._free("start")
        timing = [*wait, f"{start} = {now}", f"{self._free('call')}()", *wait]
        printed = self._print(f"{{{now} - {start}:.6f}} s for the first call")
        return [self._making()[0], self._function(), [*timing, printed]]

    def _preparing(self, lines: list[str]) -> list[str]:
        return [f"def {self._free('prepare')}():", *indented(*lines)] if lines else []

    def _making(self) -> tuple[list[str], list[str]]:
        """The inputs and the set-up: what runs once, and what before each call."""
        made = self._maker.lines(self._case)
        if self._claim.is_remade:
            return made + self._setups(self._claim.setups), self._refreshing(made)
        if self._claim.makes_inputs_for_each_call:
            return self._remaking(made)
        return made + self._setups(self._claim.setups), []

    def _timed(self) -> list[list[str]]:
        claim, (once, before_each) = self._claim, self._making()
        paragraphs, options = [once], []
        if claim.is_cold:
            ballast, flush = self._flushing()
            paragraphs[-1].append(ballast)
            before_each.append(flush)
        if before_each:
            paragraphs.append(self._preparing(before_each))
            options.append(self._free("prepare"))
        if before_each and claim.is_short_kernel:
            lines = gauges.kernel_lines(self._free("prepare"), self._free("call"), self._module)
            return [*paragraphs, self._function(), [*lines, self._print("{us:.3f} us per call")]]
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
        if claim.is_cold:  # The fastest call would be the least cold.
            typical = f"{self._module('statistics')}.median"
        opening, rest = f"times = {self._module('timeit')}.repeat(", ", ".join(options)
        timing = f"{opening}{stmt}, {rest})"
        if len(timing) > source.WIDTH:
            timing = "\n".join([opening, *indented(f"{stmt},", f"{rest},"), ")"])
        per_call = f"{typical}(times){f' / {number}' if number > 1 else ''} * 1e6"
        return [*paragraphs, definition, [timing, self._print(f"{{{per_call}:.3f}} us per call")]]

    def _refreshing(self, made: list[str]) -> list[str]:
        again = self._setups([self._claim.remaking])
        if bound_in("\n".join(again)) & set(self._inputs):
            again = made + again
        why = "# A repeated call would cost far less, so each gets fresh data."
        return [why, *_as_globals(again)]

    def _remaking(self, made: list[str]) -> tuple[list[str], list[str]]:
        """Where each call needs new inputs: what runs once, and what before each call."""
        setups, stmts = self._claim.setups, "\n".join(self._claim.stmts)
        uses_inputs = [bool(names_in("\n".join(sides)) & set(self._inputs)) for sides in setups]
        once = [*uses_inputs, True].index(True)
        data = [
            ("\n".join(source.assignments_of_data(code, stmts)) for code in sides)
            for sides in setups[:once]
        ]
        again = made + self._setups([*((ref, new) for ref, new in data), *setups[once:]])
        why = "# The statement changes its inputs, so each call gets new ones."
        if self._claim.redraws:
            why = (
                "# A processor learns the branches of repeated values, so each call gets new ones."
            )
        return self._setups(setups[:once]), [why, *_as_globals(again)]

    def _flushing(self) -> tuple[str, str]:
        ballast, why = self._free("ballast"), "# Empties the caches."
        if self._case.device == "cuda":
            make = f'torch.empty({_BALLAST}, dtype=torch.int8, device="cuda")'
            return f"{ballast} = {make}", f"{ballast}.zero_()  {why}"
        return f'{ballast} = b"1" * {_BALLAST}', f"{ballast}[::64]  {why}"

    def _statement(self) -> tuple[list[str], str]:
        """Any function that has to be defined, and what timeit is given."""
        claim = self._claim
        is_simple = all(stmt.isprintable() and not bound_in(stmt) for stmt in claim.stmts)
        if is_simple and not claim.leaves_work:
            return [], self._either(list(map(literal, claim.stmts)))
        return self._function(), self._free("call")

    def _function(self) -> list[str]:
        claim = self._claim
        outside = set(self._case.args).union(*(bound_in(code) for s in claim.setups for code in s))
        inputs = set(self._inputs)

        def function(stmt: str) -> str:
            # As a default, an input is bound afresh in each call, so that `x = x / 2` cannot decay.
            fresh = set() if claim.makes_inputs_for_each_call else bound_in(stmt) & inputs
            shared = sorted(bound_in(stmt) & (outside | inputs) - fresh)
            body = [f"global {', '.join(shared)}"] if shared else []
            body.append(self._assigning(stmt) if claim.leaves_work else embedded(stmt))
            defaults = ", ".join(f"{name}={name}" for name in sorted(fresh))
            return "\n".join([f"def {self._free('call')}({defaults}):", *indented(*body)])

        return self._by_side(claim.stmts, function)

    def _counts(self) -> tuple[int, int]:
        """The calls of one timing, and the timings. Short ones escape a busy machine's noise."""
        claim, result = self._claim, self._claim.result
        seconds = max(result.ref_seconds or _TIMING, result.new_seconds or 0)
        number = 1
        if claim.makes_inputs_for_each_call:
            seconds += _MAKING * self._case.elements
        elif not claim.is_cold:
            # Where some calls cost far more than most, each timing has to hold both kinds.
            uneven = [taken for taken in result.measurements if taken.uneven]
            long = [max(taken.ref.calls, taken.new.calls) for taken in uneven]
            number = max([1, _one_digit(_TIMING / seconds), *long])
        most = _COLD_TIMINGS if claim.is_cold or claim.is_remade else _MOST_TIMINGS
        affordable = _one_digit(_ALL_TIMINGS / (number * seconds))
        return number, max(_FEWEST_TIMINGS, min(most, affordable))

    def _print(self, text: str, more: str = "") -> str:
        version = "torch {torch.__version__}" if self._is_torch else "numpy {np.__version__}"
        version = version if self._claim.library in LIBRARIES else "this side"
        line = f"{version}: {text}".rstrip()
        return f'print(f"{line}"{more})'

    def _either(self, expressions: Sequence[str]) -> str:
        ref, new = expressions
        return ref if ref == new else f"{new} if {self._free('NEW')} else {ref}"

    def _by_side(self, sides: BySide, write: Callable[[str], str]) -> list[str]:
        ref, new = (write(code) if code.strip() else "" for code in sides)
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
