"""Wall time beside the peers: the same cases, one build on both sides, one core each."""

from collections.abc import Iterator

from benchmarks.harness import TORCH, Figure, Workspace, off_by_5_percent, on_one_core, python_with
from benchmarks.peers import Peers, Trial, cases_of

_WITH_PEERS = f"{TORCH} asv==0.6.5 pyperf==2.9.0"
# Ten cases of each: pointwise, reductions, sorting, scans, indexing, matmul and copies.
OPERATORS = ("add", "exp", "sum", "std", "sort", "topk", "cumsum", "gather", "matmul", "clone")
MIXED = [each for op in OPERATORS for each in ("--op", op)]


def _ours(work: Workspace, *options: object) -> tuple[Trial, Peers]:
    python = python_with(_WITH_PEERS)
    run = work.e2e("--ref", python, "--new", python, "--device", "cpu", *options)
    return Trial.of(run), Peers(python, cases_of(run), work.new_folder("peers"))


def _speed_up(name: str, ours: Trial, theirs: Trial, wanted: int) -> Figure:
    times = theirs.seconds / ours.seconds
    return Figure(f"Times less wall time than {name}", f"{times:.1f}", str(wanted), times >= wanted)


def baseline(work: Workspace) -> Iterator[Figure]:
    with on_one_core():
        ours, peers = _ours(work, "--recipe", 39744, "--cases", 51)
        yield Figure("51 cases of PR 39744: runner", str(ours))
        yield Figure("51 cases of PR 39744: one call per side", f"{peers.floor():.0f} s")
        theirs = peers.baseline(replicates=5)
    yield Figure("51 cases of PR 39744: the baseline", str(theirs))
    yield _speed_up("the baseline", ours, theirs, 10)


def asv(work: Workspace) -> Iterator[Figure]:
    """By its default on Linux, which imports PyTorch once per side."""
    return _beside_asv(work, "forkserver", 4)


def asv_spawn(work: Workspace) -> Iterator[Figure]:
    return _beside_asv(work, "spawn", 10)


def _beside_asv(work: Workspace, launch: str, wanted: int) -> Iterator[Figure]:
    with on_one_core():
        ours, peers = _ours(work, *MIXED, "--cases", 10)
        yield Figure("100 mixed cases: runner", str(ours))
        yield Figure("100 mixed cases: one call per side", f"{peers.floor():.1f} s")
        theirs = peers.asv(launch)
    yield Figure(f"100 mixed cases: asv, {launch}", str(theirs))
    yield _speed_up(f"asv, {launch}", ours, theirs, wanted)
    few, many = off_by_5_percent(ours.ratios), off_by_5_percent(theirs.ratios)
    yield Figure("Errors, runner and asv", f"{few} and {many}", "fewer", few < many)


def pyperf(work: Workspace) -> Iterator[Figure]:
    with on_one_core():
        ours, peers = _ours(work, "--op", "add", "--op", "sort", "--cases", 1)
        yield Figure("2 cases: runner", str(ours))
        yield Figure("2 cases: pyperf", str(peers.pyperf()))
