"""The built-in NumPy operators."""

from runner.sources.fuzzed.api import Draw, operator

WIDE = ["float32", "float64"]
FLOATS = [*WIDE, "float16"]
SORTABLE = [*WIDE, "int32", "int64", "int16"]
EVERY = [*FLOATS, "int8", "int32", "int64", "bool"]


@operator("numpy", dtypes=EVERY)
def add(draw: Draw) -> str:
    x = draw.tensor("x")
    draw.tensor("y", shape=x.shape[-1:] if draw.choice("broadcast", [False, True]) else x.shape)
    return "np.add(x, y)"


@operator("numpy", dtypes=FLOATS, unbounded=["x"])
def exp(draw: Draw) -> str:
    draw.tensor("x", bounds=(-4, 4))
    return "np.exp(x)"


@operator("numpy", dtypes=EVERY)
def where(draw: Draw) -> str:
    draw.tensor("mask", shape=draw.tensor("x").shape, dtype="bool")
    return "np.where(mask, x, x.dtype.type(0))"


@operator("numpy", dtypes=[*WIDE, "int8", "int64", "bool"], name="sum")
def sum_(draw: Draw) -> str:
    return f"np.sum(x, axis={draw.dim(draw.tensor('x'))})"


@operator("numpy", dtypes=WIDE)
def std(draw: Draw) -> str:
    draw.tensor("x")
    return "np.std(x)"


@operator("numpy", dtypes=EVERY)
def argmax(draw: Draw) -> str:
    return f"np.argmax(x, axis={draw.dim(draw.tensor('x'))})"


@operator("numpy", dtypes=SORTABLE)
def sort(draw: Draw) -> str:
    return f"np.sort(x, axis={draw.dim(draw.tensor('x'))})"


@operator("numpy", dtypes=SORTABLE)
def argsort(draw: Draw) -> str:
    return f"np.argsort(x, axis={draw.dim(draw.tensor('x'))})"


@operator("numpy", dtypes=SORTABLE)
def partition(draw: Draw) -> str:
    x = draw.tensor("x")
    dim = draw.dim(x)
    pivot = draw.log_int("k", 1, x.shape[dim]) - 1
    draw.outputs(unspecified="order", pivot=pivot)
    return f"np.partition(x, {pivot}, axis={dim})"


@operator("numpy", dtypes=[*WIDE, "int32", "int64"])
def cumsum(draw: Draw) -> str:
    return f"np.cumsum(x, axis={draw.dim(draw.tensor('x'))})"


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


@operator("numpy", dtypes=EVERY)
def copy(draw: Draw) -> str:
    draw.tensor("x")
    return "x.copy()"
