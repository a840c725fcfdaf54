"""What a run is asked to do.

Each setting is declared here and nowhere else. The command line, the tables of a nightly
configuration, `run.json`, `again` and `--resume` are all derived from these declarations.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self, TypeVar, get_args, get_origin

from runner.analysis.errors import UserError
from runner.analysis.runs.acceptance import Acceptance, read_acceptances
from runner.analysis.runs.cases import Case
from runner.analysis.runs.codec import from_plain, to_plain
from runner.analysis.runs.metrics import CHOICES, Metric
from runner.analysis.text import parsers, secrets
from runner.envs.environment import active, portable

T = TypeVar("T")
Group = TypeVar("Group", "Sides", "Cases", "Method", "Resources")


@dataclass(frozen=True)
class Setting:
    """How users give a setting. Its `name` and `kind` are those of the field that declares it.

    flags  on the command line; by default the setting's name
    parse  makes the value from text, or from a list of texts, and the name under which it was given
    table  the table of a nightly configuration that takes the setting, as `key` or by its name
    """

    metavar: str | None
    help: str
    flags: Sequence[str] = ()
    parse: Callable[[Any, str], Any] | None = None
    least: int | None = None
    table: str | None = None
    key: str | None = None
    name: str = ""
    kind: Any = None

    @property
    def flag(self) -> str:
        return next(iter(self.flags), f"--{self.name.replace('_', '-')}")

    @property
    def repeats(self) -> bool:
        return get_origin(self.kind) in (tuple, Mapping)

    @property
    def item(self) -> Any:
        """The type of one value as users write it."""
        return str if self.parse else next(iter(get_args(self.kind)), self.kind)

    def value(self, written: Any, given_as: str) -> Any:
        if self.parse:
            return self.parse(list(map(str, written)) if self.repeats else str(written), given_as)
        return tuple(dict.fromkeys(written)) if self.repeats else written


def _setting(
    default: T, metavar: str | None, help: str, *flags: str, source: str = "", **more: Any
) -> T:
    """Giving a setting with a `source` chooses that one: `module:name`, in `runner.sources`."""
    setting = Setting(metavar, help, flags, **more)
    return field(default_factory=lambda: default, metadata={"setting": setting, "source": source})


def _environment(spec: str, _name: str) -> str:
    return portable(spec)


def _requirements(specs: Sequence[str], _name: str) -> tuple[str, ...]:
    return tuple(map(portable, specs))


def _file(path: str, name: str) -> str | None:
    """In a configuration, an empty name stands for none."""
    if not path and name.startswith("--"):
        raise UserError(f"the file name of {name} is empty")
    return str(Path(path).expanduser().absolute()) if path else None


def _scheduler(address: str, name: str) -> str | None:
    return _file(address, name) if address.endswith(".json") else address


def _shapes(texts: Sequence[str], _name: str) -> tuple[tuple[int, ...], ...]:
    return tuple(map(parsers.shape, texts))


def _threshold(text: str, _name: str) -> float:
    return parsers.threshold(text)


def _tolerance(text: str, name: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise UserError(f"{name} is a number from 0 up, such as 1e-3, not {text!r}")


def _metrics(names: Sequence[str], name: str) -> tuple[Metric, ...]:
    if unknown := set(names) - {metric for metric in Metric if not metric.is_given}:
        choices = f"{', '.join(CHOICES[:-1])} or {CHOICES[-1]}"
        raise UserError(f"{name} is {choices}, not {unknown.pop()!r}")
    return tuple(metric for metric in Metric if metric in names)


def _cache(state: str, name: str) -> str:
    if state not in ("warm", "cold"):
        raise UserError(f"{name} is warm or cold, not {state!r}")
    return state


# fmt: off
@dataclass(frozen=True)
class Sides:
    """What is compared."""

    pr: int | None = _setting(None, "N", "Compare the environments ref_N and pr_N.", least=1)
    ref: str | None = _setting(
        None, "ENV", "A conda name, prefix, interpreter, requirement or git:REV. [default: active]",
        parse=_environment)
    new: str | None = _setting(None, "ENV", "The build to judge against --ref.", parse=_environment)
    require: tuple[str, ...] = _setting(
        (), "REQUIREMENT", "Install this too, in sides that runner builds.", parse=_requirements)
    test_variance: bool = _setting(
        False, None, "Run ref against itself, to study noise.",
        "--test-variance", "--test_variance")
    setup: str = _setting("", "CODE", "Code that both sides run first, untimed.", table="cases")
    ref_setup: str = _setting("", "CODE", "Further set-up for ref.")
    new_setup: str = _setting("", "CODE", "Further set-up for new.")
    new_stmt: str | None = _setting(None, "CODE", "What new runs in place of --stmt.")
    ref_vars: Mapping[str, str] = _setting(
        {}, "K=V", "A variable for ref.", "--ref-var", parse=parsers.variables)
    new_vars: Mapping[str, str] = _setting(
        {}, "K=V", "A variable for new.", "--new-var", parse=parsers.variables)
    # The working directory when the run began, from which its code may import modules.
    folder: str | None = None

    @property
    def has_revision(self) -> bool:
        return any((spec or "").startswith("git:") for spec in (self.ref, self.new))

    @property
    def differ_otherwise(self) -> bool:
        """Than in their environments."""
        return any((self.ref_vars, self.new_vars, self.ref_setup, self.new_setup, self.new_stmt))


@dataclass(frozen=True)
class Cases:
    """What the sides are compared on."""

    ops: tuple[str, ...] = _setting(
        (), "NAME|GLOB", "One from `runner ops [--all]`, or a benchmark.", "--op", table="cases")
    all: bool = _setting(
        False, None, "Sweep every operator, or every documented callable.", "--all", table="cases",
        source="sweep:Sweep")
    stmt: str | None = _setting(None, "CODE", "A statement on fuzzed x, y and dim.", table="cases")
    suite: str | None = _setting(
        None, "FILE.py", "Operators of your own.", parse=_file, table="cases")
    asv: str | None = _setting(
        None, "DIR", "An asv project, or its folder of benchmarks.", parse=_file, table="cases",
        source="suites.source:AsvSuite")
    pytest: str | None = _setting(
        None, "PATH", "Tests that use the fixture or mark `benchmark`.", parse=_file, table="cases",
        source="suites.source:PytestSuite")
    cases_from: str | None = _setting(
        None, "FILE", "Exact cases, as JSON lines.", parse=_file, table="cases",
        source="exact.source:file_or_run")
    recipe: int | None = _setting(
        None, "N", "The cases of PR N's recipe, on any builds.", source="recipe:RecipeOperator")
    library: str | None = _setting(
        None, "NAME", "The package's import name. [default: what the sides name]", table="cases")
    metrics: tuple[Metric, ...] = _setting(
        (), "|".join(CHOICES), "What is compared. [default: time]", "--metric",
        parse=_metrics, table="cases")
    devices: tuple[str, ...] = _setting(
        (), "cpu|cuda", "[default: all there are]", "--device", table="cases")
    threads: tuple[int, ...] = _setting(
        (), "N", "Threads of CPU cases. [default: 1; a sweep adds more]", least=1, table="cases")
    dtypes: tuple[str, ...] = _setting(
        (), "NAME", "[default: each operator's own]", "--dtype", table="cases")
    shapes: tuple[tuple[int, ...], ...] = _setting(
        (), "32x128", "Fix the shape of x; fuzz the rest.", "--shape", parse=_shapes, table="cases")
    cases: int | None = _setting(
        None, "N", "Cases per operator and device.", least=1, table="cases", key="fixed")
    max_numel: int | None = _setting(
        None, "N", "The most elements in a fuzzed input.", parse=parsers.count, table="cases")
    seed: int = _setting(0, "S", "Another seed draws other cases. [default: 0]", table="cases")
    # Of `runner again`: only these, from the run that `cases_from` names.
    case_ids: tuple[str, ...] = ()
    # Of `runner compare`: the command whose results are the cases, the files that it writes them
    # to, their format if it is not to be detected, and the most runs on each side.
    command: tuple[str, ...] = field(
        default=(), metadata={"source": "command.source:BenchmarkCommand"})
    collect: tuple[str, ...] = ()
    result_format: str | None = None
    most_pairs: int = 24
    # Of `runner model`: the file whose step is the one case, and whether to store its token ids.
    model: str | None = field(default=None, metadata={"source": "model:ModelStep"})
    keep_indices: bool = False
    # Of a night: so many more per operator from a seed of their own, and given ones.
    fresh: int = 0
    fresh_seed: int = 0
    carried: tuple[Case, ...] = ()


@dataclass(frozen=True)
class Method:
    """How the cases are measured and judged."""

    threshold: float = _setting(
        0.05, "SHARE", "Smaller changes are `same`. [default: 5%; more for sweeps and suites]",
        parse=_threshold, table="cases")
    accept: str | None = _setting(
        None, "FILE", "Slowdowns that do not fail the run, as TOML.", parse=_file, table="cases")
    # What that file held when the run began.
    accepted: tuple[Acceptance, ...] = ()
    check_outputs: bool = _setting(
        True, None, "Compare the sides' outputs. [default: on]", table="cases")
    check_only: bool = _setting(
        False, None, "Time nothing; compare outputs, on extreme values too.", "--check-only")
    rtol: float | None = _setting(
        None, "R", "Outputs may differ by this share. [default: from evidence]",
        parse=_tolerance, table="cases")
    atol: float | None = _setting(
        None, "A", "Outputs may differ by this much. [default: from evidence]",
        parse=_tolerance, table="cases")
    cache: str = _setting(
        "warm", "warm|cold", "Warm as in a loop, or flushed for each call. [default: warm]",
        parse=_cache, table="cases")
    compile: bool = _setting(
        False, None, "Run the cases under torch.compile, or jax.jit.", "--compile", table="cases")
    hunt: bool = _setting(
        True, None, "Sharpen and test findings on further cases. [default: on]", table="cases")
    timeout: float = _setting(
        120.0, "TIME", "A call that takes longer has hung. [default: 2m]",
        parse=parsers.duration, table="slots")


@dataclass(frozen=True)
class Resources:
    """What one attempt at a run may use. These are not stored, so a resumed run takes new ones."""

    out: Path | None = _setting(None, "DIR", "The run folder. [default: runs/DATE]")
    budget: float | None = _setting(
        None, "10m", "Stop measuring after this long.", parse=parsers.duration)
    num_gpus: int | None = _setting(
        None, "G", "GPUs to use. [default: every idle one]", "--num-gpus", "--num_gpus",
        least=0, table="slots")
    cpu_workers: int | None = _setting(
        None, "W", "CPU slots. [default: one per free core]", least=0, table="slots")
    scheduler: str | None = _setting(
        None, "ADDRESS", "Measure on a Dask cluster; or a scheduler file.",
        parse=_scheduler, table="slots")
    hosts: int = _setting(
        1, "N", "Wait for this many Dask workers. [default: 1]", least=1, table="slots")
    tls_ca_file: str | None = _setting(None, "FILE", "For a tls:// scheduler.", table="slots")
    tls_cert: str | None = _setting(None, "FILE", "This client's certificate.", table="slots")
    tls_key: str | None = _setting(None, "FILE", "Its private key.", table="slots")
    # fmt: on


# That of `asv continuous`.
SUITE_THRESHOLD = 0.1
# These do not change what a measurement means, so a resumed run may be given others.
ADJUSTABLE = ("hunt", "timeout")


@dataclass(frozen=True)
class Settings:
    sides: Sides = field(default_factory=Sides)
    cases: Cases = field(default_factory=Cases)
    method: Method = field(default_factory=Method)
    # The names of those that were set, if only to their defaults.
    given: frozenset[str] = field(default=frozenset(), compare=False)

    @classmethod
    def of(cls, **values: Any) -> Self:
        return cls().updated(**values)

    def updated(self, **values: Any) -> Self:
        """With some settings replaced. The names of `Resources` are passed over."""
        if unknown := values.keys() - self.flat().keys() - vars(Resources()).keys():
            raise TypeError(f"there is no setting {unknown.pop()}")
        groups = _with(self.sides, values), _with(self.cases, values), _with(self.method, values)
        return type(self)(*groups, self.given.union(values))

    def with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        return self.updated(**{name: defaults[name] for name in defaults.keys() - self.given})

    def for_new_run(self) -> Self:
        """With what it takes from its surroundings, so that it can be resumed in others."""
        self.learn_secrets()
        sides, accept = self.sides, self.method.accept
        differ = sides.new or sides.test_variance or sides.differ_otherwise
        return self.updated(
            ref=active() if differ and not (sides.ref or sides.pr) else sides.ref,
            folder=sides.folder or str(Path.cwd()),
            accepted=read_acceptances(Path(accept)) if accept else self.method.accepted,
        )

    def learn_secrets(self) -> None:
        """Before anything is said, and in one order, so that a resumed run names them alike."""
        secrets.learn(self.sides.ref_vars, self.sides.new_vars)
        secrets.hidden(self.stored())

    def flat(self) -> dict[str, Any]:
        return vars(self.sides) | vars(self.cases) | vars(self.method)

    def stored(self) -> dict[str, Any]:
        """As `run.json` holds them, once their secrets are hidden."""
        return dict(to_plain(self.flat()))

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        try:
            full = {**cls().stored(), **stored}  # An earlier release had fewer settings.
            groups = from_plain(Sides, full), from_plain(Cases, full), from_plain(Method, full)
            return cls(*groups, frozenset(full))
        except (TypeError, ValueError) as error:
            raise UserError(f"the run's settings are damaged: {error}") from None


def resources_of(values: Mapping[str, Any]) -> Resources:
    return _with(Resources(), values)


def _with(group: Group, values: Mapping[str, Any]) -> Group:
    return replace(group, **{name: values[name] for name in values.keys() & vars(group).keys()})


DECLARED: dict[str, Setting] = {
    member.name: replace(member.metadata["setting"], name=member.name, kind=member.type)
    for group in (Sides, Cases, Method, Resources)
    for member in fields(group)
    if "setting" in member.metadata
}
SOURCES: dict[str, str] = {
    member.name: source for member in fields(Cases) if (source := member.metadata.get("source"))
}
