"""A call: a function and its arguments as plain data, and the code that it stands for.

An argument is None, a boolean, a finite number, a string, a list of arguments, or an object with
one key, which says what it is:

    {"input": "x"}             {"tuple": [2, 3]}       {"slice": [1, null, 2]}
    {"ellipsis": null}         {"float": "-inf"}       {"complex": [0, 1]}
    {"scalar": ["int8", 3]}    {"dtype": "float32"}    {"layout": "strided"}
    {"device": "case"}         {"device": "cpu"}       {"memory_format": "channels_last"}

A case's id is a hash of its code, so the code of a given call must never change.
"""

import json
import keyword
import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from runner.analysis.runs.inputs import Input

LIBRARIES = ("torch", "numpy")
# Stands for the library of sides that have neither, which can run cases with no inputs.
NO_LIBRARY = "python"
# Stands for the `torch.nn.Module` that a case's set-up leaves under this name.
MODULE_CALL, MODULE = "torch.nn.Module.__call__", "module"
_NAME = "[A-Za-z_][A-Za-z0-9_]*"
# Any dotted name would also reach whatever the libraries import, such as `torch.os`.
_NAMESPACES = (
    r"torch(\.(Tensor|fft|linalg|masked|nested|nn\.functional|nn\.init|signal\.windows|sparse"
    rf"|special|_C\._(fft|linalg|nn|special)|ops\.(?!__){_NAME}(\.{_NAME})?))?"
    r"|numpy(\.(char|emath|fft|lib\.(scimath|stride_tricks)|linalg|ma|ndarray|polynomial\.[a-z_]+"
    r"|random|strings))?"
)
_FUNCTION = re.compile(rf"({_NAMESPACES})\.{_NAME}|numpy\.\w+\.(accumulate|at|outer|reduce(at)?)")
_ARRAYS = ("torch.Tensor", "numpy.ndarray")
_PROPERTIES = ("T", "mT", "H", "mH", "real", "imag")
_OPERATORS = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**",
    "matmul": "@", "and": "&", "or": "|", "xor": "^", "lshift": "<<", "rshift": ">>",
    "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
}  # fmt: skip
_DTYPE = re.compile(r"bool|c?longdouble|(b?float|q?u?int|complex)[0-9][a-z0-9_]*")
_DEVICE = re.compile(r"cpu|meta|cuda(:[0-9]+)?")
_TORCH_CONSTANTS = {
    "memory_format": ("contiguous_format", "preserve_format", "channels_last", "channels_last_3d"),
    "layout": ("strided", "sparse_coo", "sparse_csr", "sparse_csc", "sparse_bsr", "sparse_bsc"),
}
_FORMS = {
    "input": "an input's name",
    "tuple": "a list",
    "slice": "[start, stop] or [start, stop, step], each an integer or null",
    "ellipsis": "null",
    "float": '"inf", "-inf" or "nan"',
    "complex": "[real, imaginary]",
    "scalar": 'a NumPy dtype and a number, such as ["float32", 0.5]',
    "dtype": 'a name such as "float32"',
    "device": '"case", "cpu" or "cuda", in a call of torch',
    **{
        tag: f"one of {', '.join(names)}, in a call of torch"
        for tag, names in _TORCH_CONSTANTS.items()
    },
}
# What the code of a call means by these names, no input or argument may hide.
RESERVED_NAMES = frozenset(
    {"torch", "np", "device", "float", "complex", "slice", "getattr", "isinstance", "tuple", "list"}
    | {"_result", "_outputs", "_gradients"}
)

# The gradients are the same in every release and precision, as random ones would not be. They are
# not all equal, which would make the gradient of a softmax or a norm nothing but rounding error.
_FORWARD_PASS = """\
_result = {}
_outputs = _result if isinstance(_result, (tuple, list)) else [_result]
_outputs = [each for each in _outputs if torch.is_tensor(each) and each.requires_grad]
assert _outputs, 'no output of the call has a gradient'
_gradients = [
    torch.empty_like(each).copy_((torch.arange(each.numel()) % 13 + 1).view(each.shape) * 0.0625)
    for each in _outputs
]"""


@dataclass(frozen=True)
class Call:
    """`function` is a dotted name in `torch` or `numpy`. A method takes its array first."""

    function: str
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, function: str, /, *args: Any, **kwargs: Any) -> "Call":
        """From Python's own values, with an `Input` for each array."""
        keywords = {name: _plain(value) for name, value in kwargs.items()}
        return cls(function, tuple(map(_plain, args)), keywords)

    @property
    def library(self) -> str:
        return self.function.partition(".")[0]

    def text(self, inputs: Collection[str]) -> str:
        """The call as one would write it. A ValueError names the place of anything unfit."""
        if self.function == MODULE_CALL:
            return f"{MODULE}({self.arguments(inputs)})"
        if not (self.function.isascii() and _FUNCTION.fullmatch(self.function)):
            raise ValueError(
                f"call.function: {self.function!r} is not the full name of a function of torch or "
                "numpy, such as torch.nn.functional.softmax, torch.Tensor.sum or numpy.add.reduce"
            )
        writer = _Writer(self.library, inputs)
        args = writer.arguments(self.args, "call.args")
        keywords = writer.keywords(self.kwargs)
        owner, _, name = self.function.rpartition(".")
        if owner not in _ARRAYS or not args or args[0] not in inputs:
            root, *path = self.function.split(".")
            function = _attribute("np" if root == "numpy" else root, path)
            return f"{function}({self.arguments(inputs)})"
        array, *rest = args
        if name in _PROPERTIES and not rest + keywords:
            return f"{array}.{name}"
        if name.startswith("__") and len(rest) == 1 and not keywords:
            if name == "__getitem__":
                return f"{array}[{writer.index(self.args[1], 'call.args[1]')}]"
            if sign := _OPERATORS.get(name[2:-2]):
                return f"{array} {sign} {rest[0]}"
        return f"{_attribute(array, [name])}({', '.join(rest + keywords)})"

    def arguments(self, inputs: Collection[str]) -> str:
        """What stands between its brackets."""
        writer = _Writer(self.library, inputs)
        return ", ".join(writer.arguments(self.args, "call.args") + writer.keywords(self.kwargs))

    def forward_pass(self, inputs: Collection[str]) -> str:
        """Set-up that makes the call, and a gradient for each output that can take one."""
        return _FORWARD_PASS.format(self.text(inputs))


def backward_pass(inputs: Sequence[str]) -> str:
    """The statement that follows a forward pass, for the gradients of these inputs."""
    arguments = f"_outputs, [{', '.join(inputs)}], _gradients"
    return f"torch.autograd.grad({arguments}, retain_graph=True, allow_unused=True)"


def is_name(text: str) -> bool:
    return bool(re.fullmatch(_NAME, text)) and not keyword.iskeyword(text)


def _plain(value: Any) -> Any:
    if type(value).__module__ == "numpy" and value.shape == ():
        return {"scalar": [value.dtype.name, _plain(value.item())]}
    match value:
        case Input():
            return {"input": value.name}
        case list():
            return list(map(_plain, value))
        case tuple():
            return {"tuple": list(map(_plain, value))}
        case slice():
            return {"slice": [value.start, value.stop, value.step]}
        case complex():
            return {"complex": [_plain(value.real), _plain(value.imag)]}
        case float() if not math.isfinite(value):
            return {"float": str(value)}
    return {"ellipsis": None} if value is ... else value


def _attribute(owner: str, path: Sequence[str]) -> str:
    """An overload may be named by a keyword, as is `random_.from`."""
    for name in path:
        owner = f"{owner}.{name}" if is_name(name) else f"getattr({owner}, {name!r})"
    return owner


def _is_number(value: Any, *tags: str) -> bool:
    tagged = isinstance(value, dict) and any(tag in value for tag in tags)
    return tagged or type(value) in (bool, int, float)


@dataclass(frozen=True)
class _Writer:
    """Writes arguments as code. Text gets into it only by `repr`, or after it matched a pattern."""

    library: str
    inputs: Collection[str]

    def arguments(self, values: Sequence[Any], place: str) -> list[str]:
        return [self.argument(value, f"{place}[{at}]") for at, value in enumerate(values)]

    def keywords(self, values: Mapping[str, Any]) -> list[str]:
        """Sorted, since the order of a JSON object's keys must not change an id."""
        return [self._keyword(name, values[name]) for name in sorted(values)]

    def _keyword(self, name: str, value: Any) -> str:
        if not re.fullmatch(_NAME, name):
            raise ValueError(f"call.kwargs: {name!r} cannot name an argument")
        text = self.argument(value, f"call.kwargs.{name}")
        return f"{name}={text}" if is_name(name) else f"**{{{name!r}: {text}}}"

    def index(self, value: Any, place: str) -> str:
        """What goes between square brackets, of an argument that is known to be fit."""
        match value:
            case {"tuple": [_, _, *_] as items}:
                return ", ".join(self._index_item(item, place) for item in items)
        return self._index_item(value, place)

    def _index_item(self, value: Any, place: str) -> str:
        match value:
            case {"slice": parts}:
                start, stop, *step = ("" if part is None else str(part) for part in parts)
                return ":".join([start, stop, *filter(None, step)])
        return self.argument(value, place)

    def argument(self, value: Any, place: str) -> str:
        if type(value) is float and not math.isfinite(value):
            return f"float('{value}')"
        if value is None or type(value) in (bool, int, float, str):
            return repr(value)
        if isinstance(value, list):
            return f"[{', '.join(self.arguments(value, place))}]"
        if not (isinstance(value, dict) and len(value) == 1 and value.keys() <= _FORMS.keys()):
            raise ValueError(
                f"{place}: {_shown(value)} is no argument; "
                f"an object has one key, out of {', '.join(_FORMS)}"
            )
        [(tag, content)] = value.items()
        if not (text := self._tagged(tag, content, f"{place}.{tag}")):
            raise ValueError(f"{place}.{tag}: expected {_FORMS[tag]}, not {_shown(content)}")
        return text

    def _tagged(self, tag: str, content: Any, place: str) -> str | None:
        match tag, content:
            case "input", str(name):
                if name not in self.inputs or not is_name(name):
                    known = ", ".join(self.inputs) or "none"
                    raise ValueError(f"{place}: the case has no input {name!r}; it has {known}")
                return name
            case "tuple", list(items):
                written = ", ".join(self.arguments(items, place))
                return f"({written},)" if len(items) == 1 else f"({written})"
            case "slice", [_, _] | [_, _, _] if all(
                part is None or type(part) is int for part in content
            ):
                return f"slice({', '.join(self.arguments(content, place))})"
            case "ellipsis", None:
                return "..."
            case "float", "inf" | "-inf" | "nan":
                return f"float({content!r})"
            case "complex", [_, _] if all(_is_number(part, "float") for part in content):
                return f"complex({', '.join(self.arguments(content, place))})"
            case "dtype", str(name) if _DTYPE.fullmatch(name):
                if self.library == "torch":
                    return f"torch.{name}"
                return "np.bool_" if name == "bool" else f"np.{name}"
        if self.library == "torch":
            return self._of_torch(tag, content)
        match tag, content:
            case "scalar", [name, number] if _is_number(number, "float", "complex"):
                dtype = self._tagged("dtype", name, place)
                return dtype and f"{dtype}({self.argument(number, f'{place}[1]')})"
        return None

    def _of_torch(self, tag: str, content: Any) -> str | None:
        match tag, content:
            case "device", "case":
                return "device"
            case "device", str(name) if _DEVICE.fullmatch(name):
                return f"torch.device({name!r})"
        return f"torch.{content}" if content in _TORCH_CONSTANTS.get(tag, ()) else None


def _shown(value: Any) -> str:
    text = json.dumps(value, default=repr)
    return text if len(text) <= 60 else f"{text[:57]}..."
