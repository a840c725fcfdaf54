"""The line that says which functions account for a change."""

import numpy as np
import pytest

from runner.analysis.findings.evidence import differences
from runner.analysis.runs.profiles import Diagnosis, NativeFunction, Profile


def profile(shares, samples=800, kernel_seconds=0.0):
    """A key is a function's name and its library, with a colon between them."""
    functions = tuple(NativeFunction(*key.split(":"), share) for key, share in shares.items())
    return Profile({}, {}, 0, 0, functions, samples, kernel_seconds)


def lines(ref, new, ratio, **options):
    return differences(Diagnosis("case", profile(ref, **options), profile(new, **options)), ratio)


def flat(library, total=1.0):
    return {f"f{i}:{library}": total / 100 for i in range(100)}


@pytest.mark.parametrize(
    ("ref", "new", "ratio", "line"),
    [
        ({"a:x.so": 1}, {"b:y.so": 1}, 6, "time moved from a (x.so) to b (y.so)"),
        ({"a:x.so": 1}, {"b:y.so": 1}, 0.2, "time moved from a (x.so) to b (y.so)"),
        (
            {"a:x.so": 1},
            {"b:x.so": 0.6, "c:x.so": 0.4},
            2,
            "time moved from a (x.so) to b and c (x.so)",
        ),
        ({"a:x.so": 1}, {"a:x.so": 1}, 2, "the same function got slower: a (x.so)"),
        # The share of b doubles, and its time stays the same.
        (
            {"a:x.so": 0.75, "b:x.so": 0.25},
            {"a:x.so": 0.5, "b:x.so": 0.5},
            0.5,
            "the same function got faster: a (x.so)",
        ),
        # The share of a halves, and its time stays the same.
        ({"a:x.so": 1}, {"a:x.so": 0.5, "b:x.so": 0.5}, 2, "most of the added time is in b (x.so)"),
        (
            {"a:x.so": 0.5, ":y.so": 0.5},
            {"a:x.so": 1},
            0.5,
            "most of the saved time was in unnamed code (y.so)",
        ),
        ({"a:x.so": 1}, {":x.so": 1}, 2, "most of the added time is in x.so"),
        (flat("x.so"), flat("x.so"), 1.5, "most of the added time is in x.so"),
        (
            flat("libpython3.11.so.1.0"),
            flat("python3.12"),
            1.5,
            "most of the added time is in the Python interpreter",
        ),
    ],
)
def test_the_line_follows_the_functions_times_and_not_their_shares(ref, new, ratio, line):
    assert lines(ref, new, ratio) == [line]


@pytest.mark.parametrize(
    ("start", "size", "ratio", "is_suspected"),
    [
        (4096 + 176, 300, 1.4, True),
        (4096 + 176, 300, 0.7, True),
        (4096 + 192, 300, 1.4, False),
        (4096 + 176, 310, 1.4, False),
        (4096 + 176, 300, 5, False),
    ],
)
def test_a_function_that_only_moved_within_a_cache_line_is_said_to(
    start, size, ratio, is_suspected
):
    ref, new = (
        Profile({}, {}, 0, 0, (NativeFunction("a", "x.so", 1, *code),), 800)
        for code in ((4096, 300), (start, size))
    )
    [line] = differences(Diagnosis("case", ref, new), ratio)
    assert ("-falign-functions=64" in line) == is_suspected


def test_nothing_is_said_without_a_ratio_or_functions_or_enough_samples():
    ref, new = {"a:x.so": 0.6, "b:y.so": 0.4}, {"a:x.so": 0.4, "b:y.so": 0.6}
    assert lines(ref, new, 1.5)
    assert not lines(ref, new, 1.5, samples=20)
    assert not lines(ref, new, None)
    assert not lines(ref, {}, 1.5)


def test_sampling_noise_singles_out_no_function_of_a_flat_profile():
    random, names = np.random.default_rng(0), [f"f{i}:lib{i}.so" for i in range(30)]

    def sampled():
        return dict(zip(names, random.multinomial(800, [1 / 30] * 30) / 800, strict=True))

    assert sum(bool(lines(sampled(), sampled(), 1.1)) for _ in range(300)) <= 3


def test_kernels_are_not_blamed_for_a_slower_launch():
    ref = profile({"k:GPU": 1}, 0, 1e-5)
    for seconds, expected in ((1.05e-5, []), (2e-5, ["the same function got slower: k (GPU)"])):
        assert differences(Diagnosis("case", ref, profile({"k:GPU": 1}, 0, seconds)), 2) == expected
