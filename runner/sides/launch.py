"""How to start a worker for one side."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from runner.analysis.errors import CannotMeasure
from runner.analysis.runs.cases import Case
from runner.analysis.runs.loaders import Suite
from runner.envs import fingerprint
from runner.sides.compiled_code import compiled
from runner.worker.wire.messages import SuitePlace

# Each is read once, when its library is loaded.
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)  # fmt: skip
_CACHE_VARIABLES = {
    "TORCH_EXTENSIONS_DIR": "extensions",
    "TRITON_CACHE_DIR": "triton",
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "CUTE_DSL_CACHE_DIR": "cute",
    "TVM_FFI_CACHE_DIR": "tvm",
}
# These also start empty for a first call. Otherwise they are the user's own, and spare the wait.
COLD_CACHE_VARIABLES = (
    *_CACHE_VARIABLES, "CUDA_CACHE_PATH", "PYTORCH_KERNEL_CACHE_PATH", "NUMBA_CACHE_DIR",
)  # fmt: skip
# A worker does not inherit these.
REPLACED_VARIABLES = (*_THREAD_VARIABLES, *_CACHE_VARIABLES, "TORCHINDUCTOR_COMPILE_THREADS")


def threads_under(own: Mapping[str, str], wanted: int) -> int:
    """A side's own variables win over the threads that a case wants."""
    given = own.get("MKL_NUM_THREADS") or own.get("OMP_NUM_THREADS") or ""
    return int(given) if given.isdigit() else wanted


class Code(NamedTuple):
    """What a side runs of a case. No other case has the last `unshared` of its set-ups."""

    stmt: str
    setups: list[str]
    forward_pass: str
    unshared: int


@dataclass(frozen=True)
class Launch:
    """`inherited` comes from activation; `own` variables were set for this side, and win.

    `scratch` holds the side's working directory in each slot, and its compilers' caches.
    `stamp` is that of the code under `watched` when the run began. `modules` are those of the
    project that runner built into the environment. `least_cores` is raised when either side is seen
    to run more threads than it was told to.
    """

    side: str
    environment: str
    python: Path
    inherited: dict[str, str]
    scratch: Path
    logs: Path
    library: str = ""
    own: Mapping[str, str] = field(default_factory=dict)
    setups: tuple[str, ...] = ()
    stmt: str | None = None
    watched: tuple[str, ...] = ()
    stamp: str = ""
    modules: tuple[str, ...] = ()
    # The user's working directory, whose modules can be imported.
    folder: str = ""
    least_cores: int = 1
    # Its workers get a scratch home, and neither a display nor a network.
    sheltered: bool = False
    compiles: bool = False

    def code_of(self, case: Case) -> Code:
        setups, stmt = [] if case.model else case.setups(*self.setups), self.stmt or case.stmt
        forward_pass = case.forward_pass
        unshared = len(case.setups()) if case.load.has_own_setup else 0
        if not self.compiles:
            return Code(stmt, setups, forward_pass, unshared)
        earlier = setups[:-1] if forward_pass else setups
        definition, stmt, forward_pass = compiled(stmt, forward_pass, self.library, earlier)
        setups = [*earlier, definition, *filter(None, [forward_pass])]
        return Code(stmt, setups, forward_pass, max(unshared, bool(forward_pass)) + 1)

    def variables(self, threads: int, gpu: str | None) -> dict[str, str]:
        return {
            "CUDA_CACHE_MAXSIZE": str(2**32),  # The most, so that PTX is compiled only once.
            **self.inherited,
            **dict.fromkeys(_THREAD_VARIABLES, str(self.threads(threads))),
            **{name: str(self.scratch / folder) for name, folder in _CACHE_VARIABLES.items()},
            "TORCHINDUCTOR_COMPILE_THREADS": "1",  # A pool would start up during the timing.
            "TMPDIR": str(self.scratch),  # Workers are killed, so they cannot clean up.
            **self.own,
            "CUDA_VISIBLE_DEVICES": gpu or "",
        }

    def with_caches_in(self, empty: Path) -> "Launch":
        caches = dict.fromkeys(COLD_CACHE_VARIABLES, str(empty))
        return replace(self, scratch=empty, inherited=self.inherited | caches)

    def for_suite(self, suite: Suite) -> "Launch":
        """With the suite's variables, and those that asv gives a benchmark."""
        own = {"ASV_ENV_DIR": str(self.python.parent.parent), "ASV_ENV_NAME": self.side}
        variables = suite.variables | (own if suite.harness == "asv" else {})
        return replace(self, inherited=self.inherited | variables)

    def place_of(self, suite: Suite) -> SuitePlace:
        specs = filter(None, map(find_spec, ("asv_runner", "pytest")))
        lenders = sorted({str(Path(spec.origin or "").parents[1]) for spec in specs})
        store = self.scratch.parent / f"{self.side}-suite"
        return SuitePlace(suite.harness, suite.path, self.folder, str(store), lenders)

    def threads(self, wanted: int) -> int:
        return threads_under(self.own, wanted)

    def cores(self, wanted: int) -> int:
        """Enough for the most threads that any of its libraries is told to run."""
        own = (self.own.get(name, "") for name in _THREAD_VARIABLES)
        return max(wanted, self.least_cores, *map(int, filter(str.isdigit, own)))

    @property
    def bytecode(self) -> Path:
        """For a library that was installed without any. Both sides use it, as paths differ."""
        return self.scratch.parent / "bytecode"

    def check_unchanged(self) -> None:
        if self.watched and fingerprint.stamp(self.watched) != self.stamp:
            raise CannotMeasure(
                f"the build in {self.environment} changed during the run, so the run stopped; "
                "start a new one when the build is done"
            )
