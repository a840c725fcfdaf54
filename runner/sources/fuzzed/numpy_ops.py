"""The built-in NumPy operators."""

from functools import partial

from runner.sources.fuzzed.api import Draw, on_one_input, operator

WIDE = ["float32", "float64"]
FLOATS = [*WIDE, "float16"]
SORTABLE = [*WIDE, "int32", "int64", "int16"]
EVERY = [*FLOATS, "int8", "int32", "int64", "bool"]

_plain = partial(on_one_input, "numpy")
ON_ONE_INPUT = [
    _plain("exp", "np.exp(x)", FLOATS, bounds=(-4, 4)),
    _plain("sum", "np.sum(x, axis={dim})", [*WIDE, "int8", "int64", "bool"]),
    _plain("std", "np.std(x)", WIDE),
    _plain("argmax", "np.argmax(x, axis={dim})", EVERY),
    _plain("sort", "np.sort(x, axis={dim})", SORTABLE),
    _plain("argsort", "np.argsort(x, axis={dim})", SORTABLE),
    _plain("cumsum", "np.cumsum(x, axis={dim})", [*WIDE, "int32", "int64"]),
    _plain("copy", "x.copy()", EVERY),
]


@operator("numpy", dtypes=EVERY)
def add(draw: Draw) -> str:
    x = draw.tensor("x")
    draw.tensor("y", shape=x.shape[-1:] if draw.choice("broadcast", [False, True]) else x.shape)
    return "np.add(x, y)"


@operator("numpy", dtypes=EVERY)
def where(draw: Draw) -> str:
    draw.tensor("mask", shape=draw.tensor("x").shape, dtype="bool")
    return "np.where(mask, x, x.dtype.type(0))"


@operator("numpy", dtypes=SORTABLE)
def partition(draw: Draw) -> str:
    x = draw.tensor("x")
    dim = draw.dim(x)
    pivot = draw.log_int("k", 1, x.shape[dim]) - 1
    draw.outputs(unspecified="order", pivot=pivot)
    return f"np.partition(x, {pivot}, axis={dim})"


@operator("numpy", dtypes=EVERY)
def take(draw: Draw) -> str:
    x = draw.tensor("x")
    dim = draw.dim(x)
    size = x.shape[dim]
    draw.tensor("index", shape=[draw.log_int("picks", 1, size)], dtype="int64", bounds=(0, size))
    return f"np.take(x, index, axis={dim})"


@operator("numpy", dtypes=WIDE)
def matmul(draw: Draw) -> str:
    x = draw.tensor("x", limits=[512, 512])
    draw.tensor("y", shape=[x.shape[1], draw.log_int("n", 1, 512)])
    return "np.matmul(x, y)"
