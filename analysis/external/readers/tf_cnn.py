"""Logs of tf_cnn_benchmarks."""

import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePath

from runner.analysis.external.readers.entry import Better, Entry, Quantity, Status
from runner.analysis.external.readers.line_scanner import LineReader
from runner.analysis.external.readers.tracebacks import BEGINNING, CHAINED, Crash, Tracebacks
from runner.analysis.runs.cases import Argument
from runner.analysis.text.numbers import GROUPED, NUMBER, finite, number

_SCRIPT = "tf_cnn_benchmarks.py"
_KEYS = (
    "TensorFlow|Model|Dataset|Mode|Batch size|Devices|Num batches|Num epochs|Data format|Optimizer"
    "|Variables|AllReduce|SingleSess|NUMA bind|Layout optimizer"
)
# Ranks glue their lines together, so a value ends where the next key begins.
_HEADER = re.compile(rf"({_KEYS}):[ \t]++")
_STRAY_HEADER = re.compile(r"Batch size:\s++\d++ global")
_STEP = re.compile(
    rf"(\d{{1,9}})\s++images/sec: ({NUMBER}) \+/- {NUMBER} \(jitter = {NUMBER}\)\s*+(\S*+)"
)
_TOTAL = re.compile(rf"total images/sec: ({GROUPED})")
_VARIABLE = re.compile(r"""\b(TF_XLA_FLAGS|TF_ROCM_FUSION_ENABLE)(?:=("[^"]*+"|'[^']*+'|\S*+))?""")
_OPTION = re.compile(r"--(no)?(use_fp16|xla|xla_compile|model|batch_size)\b(?:[= ]([\w.]++))?")
_XLA_ON = re.compile(r"--tf_xla_cpu_global_jit(?!=[fF0])|--tf_xla_auto_jit=[12]")
_FLAG_IN_NAME = re.compile(r"(?<![a-z])(?<!no[-_])(fp16|xla)(?![a-z]|[-_=](?:false|off|0))")
_FLAGS = {"use_fp16": "F", "fp16": "F", "xla": "X", "xla_compile": "X"}
_DESCRIBING = ("Data format", "Optimizer", "Variables", "AllReduce")
_UNTUNED_ANYWAY = {"trivial", "official_ncf"}


@dataclass
class _TrainingRun:
    line: int
    command: dict[str, str] | None = None
    header: dict[str, str] = field(default_factory=dict)
    headers: int = 0
    flags: set[str] = field(default_factory=set)
    steps: list[float] = field(default_factory=list)
    loss: str | None = None
    total: float | None = None
    totals: int = 0
    trained: bool = False
    out_of_memory: bool = False
    crash: Crash | None = None
    # A line of a header that stands behind a prefix of an unknown kind.
    unread: int | None = None

    @property
    def devices(self) -> list[str]:
        return re.findall(r"""['"]([^'"]++)['"]""", self.header.get("Devices", ""))

    @property
    def ranks(self) -> int:
        """How many processes print the header and the total."""
        return len(self.devices) if "horovod" in self.header.get("Devices", "") else 1

    @property
    def is_over(self) -> bool:
        return self.total is not None or self.trained

    @property
    def has_begun(self) -> bool:
        return bool(self.is_over or self.steps or self.crash)

    @property
    def is_past_header(self) -> bool:
        printed_by_all = "Devices" in self.header and self.headers >= self.ranks
        return self.has_begun or self.out_of_memory or printed_by_all

    def expects(self, total: float | None) -> bool:
        """Each rank prints the total. With no header to count the ranks, an equal one is theirs."""
        return self.totals < self.ranks or ("Devices" not in self.header and self.total == total)


class TfCnnLog(LineReader):
    STARTS = (
        rf"(?:{_KEYS}):|\d[\d.]*+(?:\s++images/| per device)|Done with training"
        rf"|{'|'.join(CHAINED)}"
        r"|[+$ ]*+(?:export |unset |')?TF_"
    )
    WORDS = (
        "total images/", _SCRIPT, "Compiled cluster", "ResourceExhaustedError",
        "[FindRecordUnsafe]", BEGINNING, " global",
    )  # fmt: skip

    def __init__(self, source: str) -> None:
        words = _FLAG_IN_NAME.findall(PurePath(source).name.lower())
        self._flags_in_name = {_FLAGS[word] for word in words}
        self._runs: list[_TrainingRun] = []
        self._tracebacks = Tracebacks()
        self._exported: dict[str, str] = {}
        self._for_next_command: dict[str, str] = {}

    @property
    def wants_next(self) -> bool:
        return self._tracebacks.inside

    def _begin(self, at: int) -> _TrainingRun:
        variables, self._for_next_command = self._exported | self._for_next_command, {}
        run = _TrainingRun(at)
        if _XLA_ON.search(variables.get("TF_XLA_FLAGS", "")):
            run.flags.add("X")
        if variables.get("TF_ROCM_FUSION_ENABLE") == "1":
            run.flags.add("R")
        self._runs.append(run)
        return run

    def _unfinished(self, at: int) -> _TrainingRun:
        return self._runs[-1] if self._runs and not self._runs[-1].is_over else self._begin(at)

    def read(self, line: str, at: int) -> None:
        text, in_traceback = line.strip(), self._tracebacks.inside
        last = self._runs[-1] if self._runs else None
        if crash := self._tracebacks.read(line, at):
            run = self._unfinished(at)
            run.crash = run.crash or crash
        elif total := _TOTAL.search(text):
            value = number(total[1].replace(",", ""))
            run = last if last and last.expects(value) else self._begin(at)
            run.total, run.totals = run.total or value, run.totals + 1
        elif steps := list(_STEP.finditer(text[:10_000])):
            run = last if last and last.ranks > 1 else self._unfinished(at)
            run.steps += finite(number(step[2]) for step in steps)
            run.loss = steps[-1][3][:30]
        elif _HEADER.match(text):
            self._tracebacks.abandon()
            self._read_header(text, at)
        elif _STRAY_HEADER.search(text[:2000]):
            self._unfinished(at).unread = at
        elif text.endswith(" per device") and last:
            last.header.setdefault("per device", text.split()[0])
        elif "ResourceExhaustedError" in text:
            self._unfinished(at).out_of_memory = True
        elif not in_traceback:
            self._read_settings(text, at)

    def _read_header(self, text: str, at: int) -> None:
        _, *parts = _HEADER.split(text[:100_000])
        for key, value in zip(parts[::2], map(str.strip, parts[1::2]), strict=True):
            run = self._runs[-1] if self._runs else None
            is_model = (run and run.headers) or re.fullmatch(r"[a-z][\w.-]*", value)
            if key == "TensorFlow":
                run = run if run and not run.is_past_header else self._begin(at)
                run.headers += 1
            elif key == "Model" and not is_model:
                continue  # lscpu prints `Model:` too.
            if run and not run.has_begun:
                run.header.setdefault(key, value)

    def _read_settings(self, text: str, at: int) -> None:
        command = text.lstrip("+$ '")
        names_script = _SCRIPT in text and not text.startswith('File "')
        is_command = names_script and re.search(r"python[\d.]* |^\./", command)
        if is_command or command.startswith(("export ", "unset ", "TF_")):
            for name, value in _VARIABLE.findall(command[:10_000]):
                if command.startswith("unset "):
                    self._exported.pop(name, None)
                    self._for_next_command.pop(name, None)
                elif command.startswith("export "):
                    self._exported[name] = value.strip("'\"")
                else:
                    self._for_next_command[name] = value.strip("'\"")
        if is_command:
            run, options = self._begin(at), _OPTION.findall(command)
            run.command = {name: "false" if no else value or "true" for no, name, value in options}
            for name, flag in _FLAGS.items():
                if run.command.get(name, "").lower() in ("true", "t", "1"):
                    run.flags.add(flag)
        elif "Compiled cluster using XLA" in text:
            self._unfinished(at).flags.add("X")
        elif "[FindRecordUnsafe] File is unr" in text:
            self._unfinished(at).flags.add("C")
        elif text.startswith("Done with training") and self._runs:
            self._runs[-1].trained = True

    def finish(self) -> list[Entry] | None:
        return [self._entry(run) for run in self._runs if _is_ours(run)] or None

    def _entry(self, run: _TrainingRun) -> Entry:
        header, command = run.header, run.command or {}
        model = header.get("Model") or command.get("model", "")
        dataset, _, kind = header.get("Dataset", "").partition(" ")
        listed = " ".join(run.devices).lower()
        device = next((kind for kind in ("gpu", "cpu") if kind in listed), None)
        flags = run.flags | (self._flags_in_name if run.command is None else set())
        is_untuned = model in _UNTUNED_ANYWAY or (device, model) == ("cpu", "mobilenet")
        if dataset == "imagenet" and is_untuned:
            flags -= {"C"}
        params: dict[str, Argument] = {
            "device": device,
            "devices": len(run.devices) or None,
            "dataset": dataset or None,
            "synthetic": "synthetic" in kind if dataset else None,
            "mode": header.get("Mode", "").replace("-", " ") or None,
            "batch_size": _whole(header.get("Batch size", "").partition(" ")[0]),
            "flags": "".join(flag for flag in "XRCF" if flag in flags),
        }
        metrics = {}
        if run.total is not None:
            metrics["images/sec"] = Quantity("images/sec", [run.total], Better.HIGHER)
        if run.steps:
            metrics["running mean per process"] = Quantity("images/sec", run.steps)
        details = {
            "tensorflow": header.get("TensorFlow"),
            "batch_per_device": _whole(header.get("per device", "")),
            "loss": run.loss,
            **{key.lower(): header[key] for key in _DESCRIBING if key in header},
        }
        status, reason = (Status.OK, None) if run.is_over else (Status.FAILED, _reason(run))
        if run.is_over and run.unread and "Batch size" not in header:
            status, reason = Status.UNKNOWN, f"its header was not understood (line {run.unread})"
        settings: dict[str, Argument] = {
            key.lower().replace(" ", "_"): header.get(key) for key in (*_DESCRIBING, "TensorFlow")
        }
        entry = partial(Entry, "tf_cnn_benchmarks", model, run.line, configuration=settings)
        return entry(status, reason, params, metrics, details)


def _is_ours(run: _TrainingRun) -> bool:
    crashed_here = run.crash and run.crash.outermost.endswith(_SCRIPT)
    announced = run.command is not None or (run.headers and "Model" in run.header)
    return bool(announced or run.steps or run.total is not None or crashed_here)


def _whole(text: str) -> int | None:
    value = number(text)
    return None if value is None else int(value)


def _reason(run: _TrainingRun) -> str:
    if run.out_of_memory:
        return "out of memory (ResourceExhaustedError)"
    return run.crash.text if run.crash else "cut off: the log ends with no total and no error"
