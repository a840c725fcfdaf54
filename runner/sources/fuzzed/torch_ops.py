"""The built-in PyTorch operators."""

from functools import partial

from runner.analysis.runs.calls import Call
from runner.sources.fuzzed.api import Draw, on_one_input, operator

WIDE = ["float32", "float64"]
FLOATS = [*WIDE, "float16", "bfloat16"]
NUMBERS = [*FLOATS, "int8", "int32", "int64"]
EVERY = [*NUMBERS, "bool"]
SIGNED = (-4, 4)
# cuDNN is free to round float32 factors to 10 bits.
TF32 = 4e-3

_plain = partial(on_one_input, "torch")
ON_ONE_INPUT = [
    _plain("mul_scalar", "x * 3", NUMBERS),
    _plain("exp", "torch.exp(x)", FLOATS, bounds=SIGNED),
    _plain("gelu", "F.gelu(x)", FLOATS, bounds=SIGNED),
    _plain("softmax", "torch.softmax(x, dim={dim})", FLOATS, bounds=SIGNED),
    _plain("sum", "torch.sum(x, dim={dim})", EVERY),
    _plain("std", "torch.std(x)", FLOATS),
    _plain("max", "torch.max(x, dim={dim})", EVERY),
    _plain("sort", "torch.sort(x, dim={dim})", NUMBERS),
    _plain("unique", "torch.unique(x)", ["float32", "int8", "int64"]),
    _plain("cumsum", "torch.cumsum(x, dim={dim})", [*WIDE, "int32", "int64"]),
    _plain("cummax", "torch.cummax(x, dim={dim})", [*WIDE, "int64"]),
    _plain("clone", "x.clone(memory_format=torch.contiguous_format)", EVERY),
]


@operator("torch", dtypes=EVERY)
def add(draw: Draw) -> str:
    x = draw.tensor("x")
    draw.tensor("y", shape=x.shape[-1:] if draw.choice("broadcast", [False, True]) else x.shape)
    return "torch.add(x, y)"


@operator("torch", dtypes=NUMBERS)
def where(draw: Draw) -> str:
    x = draw.tensor("x")
    draw.tensor("y", shape=x.shape)
    draw.tensor("mask", shape=x.shape, dtype="bool")
    return "torch.where(mask, x, y)"


@operator("torch", dtypes=FLOATS)
def norm(draw: Draw) -> str:
    x = draw.tensor("x")
    return f"torch.norm(x, p={draw.choice('p', [1, 2])}, dim={draw.dim(x)})"


@operator("torch", dtypes=NUMBERS)
def topk(draw: Draw) -> str:
    x = draw.tensor("x")
    dim = draw.dim(x)
    return f"torch.topk(x, dim={dim}, k={draw.log_int('k', 1, x.shape[dim])})"


@operator("torch", dtypes=EVERY)
def index_select(draw: Draw) -> str:
    x = draw.tensor("x")
    dim = draw.dim(x)
    size = x.shape[dim]
    draw.tensor("index", shape=[draw.log_int("picks", 1, size)], dtype="int64", bounds=(0, size))
    return f"torch.index_select(x, {dim}, index)"


@operator("torch", dtypes=NUMBERS)
def gather(draw: Draw) -> str:
    x = draw.tensor("x")
    dim = draw.dim(x)
    draw.tensor("index", shape=x.shape, dtype="int64", bounds=(0, x.shape[dim]))
    return f"torch.gather(x, {dim}, index)"


@operator("torch", dtypes=EVERY)
def masked_select(draw: Draw) -> str:
    draw.tensor("mask", shape=draw.tensor("x").shape, dtype="bool")
    return "torch.masked_select(x, mask)"


@operator("torch", dtypes=[*WIDE, "bfloat16"])
def matmul(draw: Draw) -> str:
    x = draw.tensor("x", limits=[_side(draw), _side(draw)])
    draw.tensor("y", shape=[x.shape[1], draw.log_int("n", 1, _side(draw))])
    return "torch.matmul(x, y)"


@operator("torch", dtypes=[*WIDE, "bfloat16"])
def bmm(draw: Draw) -> str:
    x = draw.tensor("x", limits=[64, 256, 256])
    draw.tensor("y", shape=[x.shape[0], x.shape[2], draw.log_int("n", 1, 128)])
    return "torch.bmm(x, y)"


@operator("torch", dtypes=["float32", "bfloat16"])
def conv2d(draw: Draw) -> str:
    x = draw.tensor("x", limits=[8, 64, 64, 64])
    kernel = draw.choice("kernel", [1, 3, 5])
    draw.tensor("weight", shape=[draw.log_int("filters", 1, 64), x.shape[1], kernel, kernel])
    if (draw.device, draw.dtype) == ("cuda", "float32"):
        draw.outputs(rtol=TF32)
    return f"F.conv2d(x, weight, stride={draw.choice('hop', [1, 2])}, padding={kernel // 2})"


@operator("torch", dtypes=FLOATS)
def layer_norm(draw: Draw) -> str:
    width = draw.tensor("x").shape[-1]
    draw.tensor("weight", shape=[width], contiguous=True)
    return f"F.layer_norm(x, ({width},), weight)"


@operator("torch", dtypes=WIDE)
def batch_norm(draw: Draw) -> str:
    channels = draw.tensor("x", limits=[32, 256, 64, 64]).shape[1]
    draw.tensor("mean", shape=[channels], contiguous=True)
    draw.tensor("variance", shape=[channels], contiguous=True, bounds=(1, 2))
    return "F.batch_norm(x, mean, variance)"


@operator("torch", dtypes=EVERY)
def cast(draw: Draw) -> str:
    draw.tensor("x")
    targets = [dtype for dtype in ("float32", "float64", "int64") if dtype != draw.dtype]
    return f"x.to(torch.{draw.choice('to', targets)})"


@operator("torch", dtypes=EVERY)
def cat(draw: Draw) -> str:
    x = draw.tensor("x")
    draw.tensor("y", shape=x.shape)
    return f"torch.cat([x, y], dim={draw.dim(x)})"


@operator("torch", dtypes=FLOATS, unbounded=["x"])
def softmax_backward(draw: Draw) -> str:
    x = draw.tensor("x", bounds=SIGNED, grad=True)
    draw.tensor("upstream", shape=x.shape)
    return f"torch.autograd.grad(torch.softmax(x, dim={draw.dim(x)}), x, upstream)"


@operator("torch", dtypes=[*WIDE, "bfloat16"])
def linear_backward(draw: Draw) -> str:
    x = draw.tensor("x", limits=[_side(draw), _side(draw)], grad=True)
    draw.tensor("weight", shape=[draw.log_int("n", 1, _side(draw)), x.shape[1]], grad=True)
    return "torch.autograd.grad(F.linear(x, weight).sum(), (x, weight))"


@operator("torch", dtypes=[*WIDE, "bfloat16"])
def linear_gradients(draw: Draw) -> Call:
    """With an uneven gradient. That of `linear_backward` is one value, expanded."""
    x = draw.tensor("x", limits=[_side(draw), _side(draw)])
    weight = draw.tensor("weight", shape=[draw.log_int("n", 1, _side(draw)), x.shape[1]])
    draw.backward()
    return Call.of("torch.nn.functional.linear", x, weight)


def _side(draw: Draw) -> int:
    """The longest side of a matrix, whose product costs its cube."""
    return 4096 if draw.device == "cuda" else 768
