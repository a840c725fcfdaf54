"""Where one case's time went on each side, apart from its timing."""

from dataclasses import dataclass, field
from enum import StrEnum


@dataclass(frozen=True)
class NativeFunction:
    """`share` is that of a call's time. `name` is empty where the library has no symbols.

    Its machine code is `size` bytes from the address `start`. Both are 0 where they are not known.
    If it `is_unique`, the other side's build of its library has no function of its name.
    """

    name: str
    library: str
    share: float
    start: int = 0
    size: int = 0
    is_unique: bool = False


@dataclass(frozen=True)
class Profile:
    """What one untimed call did, with how often each operator and kernel ran.

    `functions` are those in which the time went, the largest share first. On a CPU their shares
    were counted from so many `samples`. On a GPU they are kernels, and shares of `kernel_seconds`.
    `moved` is the share of those whose very instructions the other side has at another address.
    `busy_cores` is CPU time over wall time, of a call that had several cores. What `torch.compile`
    met is counted by reason.
    """

    operators: dict[str, int]
    kernels: dict[str, int]
    peak_bytes: int
    page_faults: int
    functions: tuple[NativeFunction, ...] = ()
    samples: int = 0
    kernel_seconds: float = 0.0
    moved: float = 0.0
    busy_cores: float = 0.0
    graph_breaks: dict[str, int] = field(default_factory=dict)
    recompilations: dict[str, int] = field(default_factory=dict)


class Edit(StrEnum):
    """How a function's source on new differs from that on ref."""

    CHANGED = "changed"
    ADDED = "added"
    REMOVED = "removed"


@dataclass(frozen=True)
class Use:
    """What a Python function did on one side, in one call of the statement.

    share      of the statement's time, with that of all that the function calls
    depth      how many functions lay between the statement and it, on average
    line       where it spent most of that time
    built_in   the native function, if any, that took more time than its own lines
    its_calls  how often that was called on ref and on new, from anywhere
    own_share  of the statement's time, without that of the Python functions that it calls
    """

    calls: int = 0
    share: float = 0.0
    depth: float = 0.0
    line: int = 0
    built_in: str = ""
    its_calls: tuple[int, int] = (0, 0)
    own_share: float = 0.0


@dataclass(frozen=True)
class PythonFunction:
    """`diff` has a few of the lines of its `edit`, each after a plus, a minus or a space."""

    name: str
    file: str
    ref: Use
    new: Use
    edit: Edit | None = None
    diff: tuple[str, ...] = ()


@dataclass(frozen=True)
class Frame:
    """A box of a flame graph: the number of a function, and its shares under one chain of callers.
    Its caller is the last frame before it that has less depth."""

    depth: int
    function: int
    ref: float
    new: float


@dataclass(frozen=True)
class PythonProfile:
    """Of both sides. Their shares are as good as so many `samples` of ref and of new."""

    functions: tuple[PythonFunction, ...]
    frames: tuple[Frame, ...]
    samples: tuple[int, int]


@dataclass(frozen=True)
class Diagnosis:
    """`rebuilt` names the libraries in its profiles whose files differ between the sides.

    same_calls  each Python function ran as often on both sides, none that took time has changed,
                and no code ran that is known to differ
    same_code   all the code that differs is known, and none of it ran
    """

    case: str
    ref: Profile
    new: Profile
    python: PythonProfile | None = None
    rebuilt: tuple[str, ...] = ()
    same_calls: bool = False
    same_code: bool = False

    @property
    def differs_in_memory(self) -> bool:
        return self.differs_in_peak or self.differs_in_faults

    @property
    def differs_in_peak(self) -> bool:
        return _differ(self.ref.peak_bytes, self.new.peak_bytes, least=2**16)

    @property
    def differs_in_faults(self) -> bool:
        return _differ(self.ref.page_faults, self.new.page_faults, least=16)


def _differ(one: int, other: int, least: int) -> bool:
    return abs(one - other) > max(least, min(one, other) / 4)
