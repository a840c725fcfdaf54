"""How a case is loaded, as tagged plain data, and what follows from that for measuring it."""

from dataclasses import dataclass, field
from typing import ClassVar

from msgspec import Struct


@dataclass(frozen=True)
class ModelFile:
    """A file that defines `build(device)`, and the working directory in which it runs.

    With `keep_indices`, the run stores the indices and masks of its step's calls.
    """

    path: str
    folder: str
    keep_indices: bool = False


@dataclass(frozen=True)
class Suite:
    """A file or folder of benchmarks for the `harness` asv or pytest, and the variables for it."""

    harness: str
    path: str
    variables: dict[str, str] = field(default_factory=dict)


class _Loader(Struct, frozen=True, tag_field="kind", tag=str.lower):
    # Each call starts from what the last one left, so it cannot be undone or loaded elsewhere.
    keeps_state: ClassVar[bool] = False
    # It is all that its run measures, so every slot takes it at once.
    is_spread: ClassVar[bool] = False
    # Each side says for itself whether it has the case, so one that only new has is no failure.
    is_collected: ClassVar[bool] = False
    # Its code and inputs are all that it needs, so a script or a line of a case file can hold it.
    stands_alone: ClassVar[bool] = True
    # No other case shares its set-up, which runs after the sides'.
    has_own_setup: ClassVar[bool] = False
    # Nobody wrote it for this run, so it runs in a shelter.
    is_found: ClassVar[bool] = False
    # What a run is said to be doing while it times the case, where that is not the usual.
    activity: ClassVar[str] = ""

    @property
    def has_answer(self) -> bool:
        """Whether a difference between the sides' answers could show anything."""
        return True


class Statement(_Loader, frozen=True):
    """The case's set-up, and then its statement, on its inputs."""


class Built(_Loader, frozen=True):
    """A statement whose set-up builds a module or an optimizer of a catalogue."""

    has_own_setup = True


class Example(_Loader, frozen=True):
    """A statement from a library's docstring. `answer` is a checksum of what it gave in another
    process of ref. One that ref does not give again depends on chance, the time or the process."""

    answer: int | None = None

    has_own_setup = True
    is_found = True

    @property
    def has_answer(self) -> bool:
        return self.answer is not None


class Step(_Loader, frozen=True):
    """One step of a model."""

    model: ModelFile

    keeps_state = True
    is_spread = True
    stands_alone = False
    activity = "timing the step"


class Replay(_Loader, frozen=True):
    """A statement, in a process that has built the model whose step makes this call."""

    model: ModelFile

    activity = "replaying its calls"


class Printed(_Loader, frozen=True):
    """A figure that a command prints. The case's arguments `metric` and `unit` say which."""

    is_collected = True
    stands_alone = False


class Benchmark(_Loader, frozen=True):
    """Of a project's suite. The case's statement is what the harness calls it, and no code.

    file, key  where it is: from the suite's root, and within that file
    values     the label of each of its parameters, by which a side finds its own value
    unit       of a figure that it tracks
    timeout    its own, in place of the run's
    """

    suite: Suite
    file: str
    key: str
    values: tuple[str, ...] = ()
    unit: str = ""
    higher_is_better: bool = False
    timeout: float | None = None

    is_collected = True
    stands_alone = False

    @property
    def has_answer(self) -> bool:
        return False


Loader = Statement | Built | Example | Step | Replay | Printed | Benchmark
