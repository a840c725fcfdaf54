import ast
import json
import math
from dataclasses import replace

import numpy as np
import pytest

from runner.analysis.runs.calls import Call
from runner.analysis.runs.cases import Case, Mode
from runner.analysis.runs.codec import from_plain, to_plain
from runner.analysis.runs.inputs import Input, Stored

X, Y = (Input(name, "float32", (4,), (1,)) for name in "xy")
CODE = "x); print('ran'); ("


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (Call.of("torch.nn.functional.softmax", X, dim=1), "torch.nn.functional.softmax(x, dim=1)"),
        (Call.of("torch.cat", [X, Y], -1), "torch.cat([x, y], -1)"),
        (Call.of("torch.Tensor.view", X, (4,)), "x.view((4,))"),
        (Call.of("torch.Tensor.mT", X), "x.mT"),
        (Call.of("torch.Tensor.__pow__", X, -2), "x ** -2"),
        (Call.of("torch.Tensor.__rpow__", X, 2), "x.__rpow__(2)"),
        (Call.of("torch.Tensor.__getitem__", X, np.s_[..., 1::2, None, :0]),
         "x[..., 1::2, None, :0]"),
        (Call.of("numpy.ndarray.__getitem__", X, (slice(2),)), "x[(slice(None, 2, None),)]"),
        (Call.of("torch.ops.aten.random_.from", X, **{"from": 1}),
         "getattr(torch.ops.aten.random_, 'from')(x, **{'from': 1})"),
        (Call.of("torch.clamp", X, -math.inf, math.nan),
         "torch.clamp(x, float('-inf'), float('nan'))"),
        (Call.of("torch.mul", X, complex(1, math.inf)), "torch.mul(x, complex(1.0, float('inf')))"),
        (Call.of("torch.Tensor.to", X, {"device": "case"}, {"dtype": "int8"},
                 memory_format={"memory_format": "channels_last"}),
         "x.to(device, torch.int8, memory_format=torch.channels_last)"),
        (Call.of("torch.ones", (), layout={"layout": "strided"}, device={"device": "cpu"}),
         "torch.ones((), device=torch.device('cpu'), layout=torch.strided)"),
        (Call.of("numpy.add.reduce", X, dtype={"dtype": "bool"}),
         "np.add.reduce(x, dtype=np.bool_)"),
        (Call.of("numpy.add", np.float64(0.5), np.int8(3)), "np.add(np.float64(0.5), np.int8(3))"),
    ],
)  # fmt: skip
def test_a_call_is_plain_json_and_reads_as_one_would_write_it(call, text):
    assert call.text("xy") == text
    assert from_plain(Call, json.loads(json.dumps(to_plain(call), allow_nan=False))) == call


@pytest.mark.parametrize(
    ("call", "place"),
    [
        (Call("print"), "call.function"),
        (Call("torch.os.getcwd"), "call.function"),
        (Call("torch.sum\n"), "call.function"),
        (Call("torch.ops.__class__.__init__"), "call.function"),
        (Call(f"torch.sum({CODE}"), "call.function"),
        (Call.of("torch.sum", **{CODE: 1}), "call.kwargs"),
        (Call.of("torch.sum", [1, {"tensor": "x"}]), r"call.args\[0\]\[1\]"),
        (Call.of("torch.sum", {"complex": [CODE, 1]}), r"call.args\[0\].complex"),
        (Call.of("numpy.sum", {"scalar": [CODE, 1]}), r"call.args\[0\].scalar"),
        (Call.of("numpy.sum", {"device": "cpu"}), r"call.args\[0\].device"),
        (Call.of("torch.Tensor.__getitem__", X, {"slice": [CODE, 1]}), r"call.args\[1\].slice"),
        *(
            (Call.of("torch.sum", a={tag: CODE}), f"call.kwargs.a.{tag}")
            for tag in ("input", "float", "dtype", "device", "layout", "memory_format", "tuple")
        ),
    ],
)
def test_what_is_unfit_is_refused_with_its_place(call, place):
    with pytest.raises(ValueError, match=f"^{place}: "):
        call.text(["x"])


@pytest.mark.parametrize("text", [CODE, "'''\"\n\\", "{0}\0\ud800"])
def test_a_string_stays_a_string(text):
    case = Case("op", "", (X,)).calling(Call.of("torch.einsum", text, X), Mode.BACKWARD)
    assert ast.parse(case.setup).body[0].value.args[0].value == text


def test_the_id_follows_what_is_timed_and_not_the_weight():
    case = Case("op", "", (X, Y)).calling(Call.of("torch.add", X, Y))
    changes = [{"offset": 1}, {"shares": "x"}]
    changes += [{"stored": Stored.of([n, 1, 2, 3], "float32")} for n in (0, 1)]
    others = [replace(case, inputs=(X, replace(Y, **each))) for each in changes]
    others.append(case.calling(case.call, Mode.BACKWARD))
    assert len({each.id for each in (case, *others)}) == 6
    assert replace(case, weight=7).id == Case("op", "torch.add(x, y)", (X, Y)).id == case.id
    assert all(from_plain(Case, to_plain(each)) == each for each in others)


def test_many_stored_indices_are_compact_and_exact():
    indices = np.random.default_rng(0).integers(50_000, size=100_000)
    stored = Stored.of(indices, "int64")
    assert len(stored.data) < 300_000
    assert np.array_equal(stored.array(100_000), indices)


@pytest.mark.parametrize(
    ("values", "dtype"),
    [([-1, 255], "int64"), ([2**64 - 1], "uint64"), ([0.1, math.nan], "float64"),
     ([1j], "complex128")],
)  # fmt: skip
def test_narrowing_loses_no_stored_value(values, dtype):
    found = Stored.of(values, dtype).array(len(values))
    assert np.array_equal(found, np.array(values, dtype), equal_nan=True)
