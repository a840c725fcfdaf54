import json

import pytest

from runner.analysis.errors import UserError
from runner.settings import Settings
from runner.sources.selection import select

X = {"shape": [4, 8], "dtype": "float32"}
INDEX = {"shape": [2], "dtype": "int8"}
SUM = {"function": "torch.sum", "args": [{"input": "x"}]}
GOOD = json.dumps({"op": "topk", "inputs": [X], "args": {"dim": 1, "k": 3}})


def cases(tmp_path, text, encoding="utf-8"):
    (tmp_path / "cases.jsonl").write_text(text, encoding=encoding, newline="")
    return select(Settings.of(cases_from=str(tmp_path / "cases.jsonl"))).cases(["cpu"], print)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_a_file_as_people_save_it_gives_the_same_cases(tmp_path, encoding):
    [clean] = cases(tmp_path, GOOD)
    assert clean.stmt == "torch.topk(x, dim=1, k=3)"
    assert cases(tmp_path, f"# café\r\n\r\n  {GOOD}  \r\n", encoding) == [clean]


@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_of_cases_and_whole_floats_are_read(tmp_path, indent):
    other = {"op": "gelu", "inputs": [X]}
    clean = cases(tmp_path, f"{GOOD}\n{json.dumps(other)}")
    array = [{**json.loads(GOOD), "args": {"dim": -1.0, "k": 3.0}}]
    array += [{**other, "inputs": [{**X, "shape": [4.0, 8.0]}]}]
    assert cases(tmp_path, json.dumps(array, indent=indent)) == clean
    with pytest.raises(UserError, match=r"line 3: .*did you mean inputs"):
        cases(tmp_path, f'[\n{GOOD},\n{{"op": "sort", "input": []}}\n]')
    with pytest.raises(UserError, match="line 1: not one whole JSON"):
        cases(tmp_path, f"[{GOOD},\n{GOOD}")


def test_too_many_cases_are_refused_before_any_is_looked_into(tmp_path):
    with pytest.raises(UserError, match="more than the 200,000 cases"):
        cases(tmp_path, "{}\n" * 200_001)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"op": "sort",', "JSON"),
        ("[1]", "expected `object`"),
        ({"op": "tokp", "inputs": [X]}, "did you mean topk"),
        ({"op": "topk", "inputs": [X], "args": {"dim": 1, "k": 9}}, "from 1 to 8"),
        ({"op": "topk", "inputs": [X], "args": {"largest": True}}, "no argument largest"),
        ({"op": "topk", "inputs": [{**X, "shape": [8.5]}]}, "expected `int`"),
        ({"op": "topk"}, 'needs "inputs"'),
        ({"inputs": [X]}, 'needs "op" or "stmt"'),
        ({"stmt": "x +", "inputs": [X]}, "syntax"),
        ({"stmt": "np.sum(x)", "inputs": [X]}, "one library"),
        ({"op": "topk", "inputs": [{**X, "stride": [8, 1]}]}, "did you mean strides"),
        ({"op": "topk", "inputs": {"x": {**X, "stride": [8, 1]}}}, "did you mean strides"),
        ({"op": "topk", "inputs": [X], "place": "here"}, "unknown key place"),
        ({"op": "topk", "inputs": [X], "device": "gpu"}, "device is one of cpu, cuda, not 'gpu'"),
        ({"op": "topk", "inputs": [X], "threads": 0}, "threads: expected `int` >= 1"),
        ({"op": "topk", "inputs": [{**X, "values": "up"}]}, "values is one of random, sorted"),
        ({"op": "topk", "inputs": [{**X, "bounds": [1, 1]}]}, "low, high"),
        ({"op": "topk", "inputs": [{**X, "axis": 2}]}, "no axis 2"),
        ({"op": "topk", "inputs": [{"shape": [1]}]}, "missing required field `dtype`"),
        ({"op": "topk", "inputs": [{**X, "strides": [1]}]}, "one stride"),
        ({"op": "topk", "inputs": [{**X, "dtype": "float"}]}, "unknown dtype"),
        ({"op": "topk", "inputs": [{**X, "shape": "4x8"}]}, "expected `array`"),
        ({"op": "topk", "inputs": [{**X, "shape": [10**9, 10**9]}]}, "larger than the limit"),
        ({"op": "topk", "inputs": [{**X, "shape": [0, 10**20]}]}, "larger than the limit"),
        ({"op": "topk", "inputs": [X], "mode": "backward"}, 'needs a "call"'),
        ({"call": SUM, "stmt": "x", "inputs": [X]}, "not both"),
        ({"call": SUM, "inputs": [X], "library": "numpy"}, "no function of numpy"),
        ({"call": SUM, "inputs": [X], "mode": "back"}, "mode is one of"),
        ({"call": SUM, "inputs": [X], "weight": -1}, "weight: expected"),
        ({"call": SUM, "inputs": [X], "makes": {"dtype": "int8"}}, 'with no "inputs"'),
        ({"call": SUM, "inputs": {"a": X}}, r"call.args.0..input: .* no input 'x'; it has a"),
        ({"call": SUM, "inputs": {"x": X, "torch": X}}, "'torch' cannot name"),
        ({"call": {**SUM, "kwarg": {}}, "inputs": [X]}, "call.kwarg; did you mean kwargs"),
        ({"call": SUM, "inputs": [INDEX], "mode": "backward"}, "floating-point input"),
        ({"call": SUM, "inputs": [X, {**X, "shares": "z"}]}, "no earlier input"),
        ({"call": SUM, "inputs": [X, {**INDEX, "shares": "x"}]}, "must be float32 too"),
        ({"call": SUM, "inputs": [{**INDEX, "stored": [1]}]}, "x: .* list of 2 numbers"),
        ({"call": SUM, "inputs": [{**INDEX, "stored": [1, [2]]}]}, "only numbers"),
        ({"call": SUM, "inputs": [{**INDEX, "stored": [1, "2"]}]}, "only numbers"),
        ({"call": SUM, "inputs": [{**INDEX, "stored": [1, 2.5]}]}, "cannot hold .* 2.5"),
        ({"call": SUM, "inputs": [{**INDEX, "stored": [1, 300]}]}, "cannot hold .* 300"),
        ({"call": SUM, "inputs": [{**INDEX, "stored": {"dtype": "int8", "data": "AAAA"}}]}, "dam"),
    ],
)
def test_an_error_names_its_line(tmp_path, line, words):
    with pytest.raises(UserError, match=f"cases.jsonl, line 3: .*{words}"):
        cases(tmp_path, f"{GOOD}\n\n{line if isinstance(line, str) else json.dumps(line)}\n")


def test_a_shape_is_fixed_and_the_rest_is_fuzzed():
    notes = []
    settings = Settings.of(
        library="torch", ops=("sort", "conv2d"), shapes=((32, 128), (7,)), cases=28
    )
    drawn = select(settings).cases(["cpu"], notes.append)
    assert {(each.op, each.x.shape) for each in drawn} == {("sort", (32, 128)), ("sort", (7,))}
    assert all(
        len({each.params()[name] for each in drawn}) > 1 for name in ("dtype", "values", "dim")
    )
    assert "conv2d" in notes[0]
