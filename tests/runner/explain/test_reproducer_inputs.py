"""The inputs that scripts make, for fuzzed cases, against those that workers are sent."""

import itertools
import pickle
import random
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from runner.analysis.runs.cases import Case
from runner.analysis.runs.inputs import ITEMSIZE, PATTERNS, Input, Stored, strides_for
from runner.explain.reproducer.dialects import Dialect, TorchDialect
from runner.explain.reproducer.exact_inputs import ExactInputs
from runner.explain.reproducer.inputs import PlainInputs, has_plain_form
from runner.sides.input_bytes import input_bytes
from runner.sides.input_data import packing, value_range
from runner.sources.fuzzed.space import Space
from tests.support import PYTHON

# Runs each piece of code, and describes its inputs in plain values.
DESCRIBE = """
import pickle, sys
import numpy as np
if sys.argv[1] == "torch":
    import torch

def described(x, first):
    if isinstance(x, np.ndarray):
        strides = [each // x.itemsize for each in x.strides]
        apart = (x.ctypes.data - first.ctypes.data) // x.itemsize
        return x.dtype.name, x.shape, strides, apart, False, x.tolist()
    values = (x.float() if x.dtype in (torch.half, torch.bfloat16) else x).tolist()
    apart = (x.data_ptr() - first.data_ptr()) // x.element_size()
    return str(x.dtype)[6:], tuple(x.shape), x.stride(), apart, x.requires_grad, values

found = []
for code, names in pickle.load(sys.stdin.buffer):
    scope = dict(globals())
    try:
        exec(code, scope)
    except Exception as error:
        sys.exit(f"{error!r} in\\n{code}")
    found.append([described(scope[name], scope[names[0]]) for name in names])
pickle.dump(found, sys.stdout.buffer, 4)
"""


def fuzzed(rng, dtype, is_torch):
    space = Space(200)
    shape = space.shape(rng, [200] * space.ndim(rng))
    if rng.random() < 0.1:
        shape = rng.choice([(), (0,), (3, 0)])
    strides = strides_for(shape, space.steps(rng, len(shape)), space.order(rng, len(shape)))
    if rng.random() < 0.2:  # Broadcast, padded or overlapping.
        strides = tuple(rng.choice([0, 1, each, each + 3]) for each in strides)
    axis = rng.choice([None, *range(len(shape))])
    bounds = rng.choice([None, (2, 9), (0, 100) if dtype[0] == "u" else (-4, 4)])
    grad = is_torch and "float" in dtype and rng.random() < 0.2
    x = Input("x", dtype, shape, strides, rng.choice(PATTERNS), axis, bounds, grad)
    if rng.random() < 0.15 and not overlaps(x) and all(strides):
        numbers = rng.choice([np.arange(x.numel), np.arange(x.numel) * 7 % 5])
        x = replace(x, stored=Stored.of(numbers % (2 if dtype == "bool" else 100), dtype))
    y = Input("y", dtype, (3,), (1,), offset=x.span + 5, shares="x")
    inputs = rng.choice([(x,)] * 8 + [(replace(x, offset=2),), (replace(x, offset=2), y)])
    return Case("stmt", "x", inputs, seed=rng.randrange(1000))


def overlaps(x):
    return packing(x.shape, x.strides)[0] == [-1] and x.span > 1


def made(python, library, dtypes, exact):
    rng, is_torch = random.Random(0), library == "torch"
    cases = [fuzzed(rng, each, is_torch) for each in itertools.islice(itertools.cycle(dtypes), 600)]
    assert all(map(has_plain_form, cases))
    work = []
    for case in cases:
        dialect = TorchDialect("cpu") if is_torch else Dialect("rng")
        maker = (ExactInputs if exact else PlainInputs)(dialect, str)
        lines = maker.lines(case)
        code = "\n".join(itertools.chain(*maker.definitions(), dialect.preamble, lines))
        work.append((code, [each.name for each in case.inputs]))
    command = [python, "-c", DESCRIBE, library]
    ran = subprocess.run(command, input=pickle.dumps(work, 4), capture_output=True)
    assert not ran.returncode, ran.stderr.decode()
    return zip(cases, (code for code, _ in work), pickle.loads(ran.stdout), strict=True)


def check(python, library, dtypes, exact):
    for case, code, found in made(python, library, dtypes, exact):
        measured = input_bytes(case).arrays(case)
        for x, sent, described in zip(case.inputs, measured, found, strict=True):
            dtype, shape, strides, apart, grad, values = described
            assert (dtype, shape, grad) == (x.dtype, x.shape, x.grad), code
            if not x.numel:
                continue
            assert all(strides[d] == x.strides[d] for d in range(x.ndim) if shape[d] > 1), code
            assert apart == x.offset - case.x.offset or not case.x.numel, code
            sent = x.stored.array(x.numel).reshape(shape) if x.stored else sent
            if exact or (x.stored and x.numel <= 16):
                assert np.array_equal(values, sent), code
            elif x.stored:
                assert sent.real.min() <= np.real(values).min(), code
                assert np.real(values).max() <= sent.real.max(), code
            else:
                check_pattern(x, np.array(values).real.astype(float), sent.real, code)


def check_pattern(x, values, sent, code):
    low, high = (0, 2) if x.dtype == "bool" else value_range(x.dtype, x.bounds)
    # Rounding to 16 bits can reach the upper bound.
    assert low <= values.min() and values.max() <= high - ("int" in x.dtype), code
    distinct, measured = len(np.unique(values)), len(np.unique(sent))
    if x.values in ("sorted", "reversed") and x.ndim and all(x.strides) and not overlaps(x):
        rises = np.diff(values.ravel()) if x.axis is None else np.diff(values, axis=x.axis)
        assert (rises >= 0 if x.values == "sorted" else rises <= 0).all(), code
    if x.values == "all_distinct" and not overlaps(x) and x.dtype != "bfloat16":
        assert distinct == measured, code
    assert distinct <= {"constant": 1, "few_distinct": 8}.get(x.values, x.numel), code
    assert distinct > 1 or measured < 6, code


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.heavy
def test_numpy_inputs_have_the_layout_and_the_values_of_the_case(exact):
    check(PYTHON, "numpy", sorted(ITEMSIZE.keys() - {"bfloat16"}), exact)


@pytest.mark.heavy
@pytest.mark.parametrize("exact", [False, True])
def test_torch_inputs_have_the_layout_and_the_values_of_the_case(torch_python, exact):
    check(torch_python, "torch", sorted(ITEMSIZE), exact)
