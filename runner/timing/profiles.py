"""Profiles one case on one side, apart from its timing."""

from analysis.runs.cases import Case
from analysis.runs.records import Profile
from runner.timing.input_bytes import InputBytes
from runner.timing.pair import Pair
from runner.worker.main import Worker


def profile(pair: Pair, side: str, case: Case, inputs: InputBytes) -> Profile:
    pair.load(case, inputs, guard=True, sides=[side])
    pair.ask([side], Worker.first_call, keep=False)
    return Profile(**vars(pair.ask([side], Worker.profile)[side]))
