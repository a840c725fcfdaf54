"""The names of native functions and libraries, cut down to what a person can read."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePath

import pycxxfilt

_LONGEST = 80
# Templates that only run the code that they are given. Its name is among their arguments.
_WRAPPER = re.compile(
    r"""function_ref|^std::(_Function_handler|function|_+invoke|thread::)
    |::(invoke_parallel|parallel_for|parallel_reduce|loop_2d_from_1d|VectorizedLoop2d)\b
    |::(basic_loop$|vectorized_loop|cpu_kernel|cpu_serial_kernel|binary_kernel_reduce)
    |::(vectorized_(inner_|outer_)?reduction|vec::(\w+::)?map\d?$)
    |^c10::(impl::(detail::)?[wW]rap|CompileTimeFunctionPointer)
    |elementwise_kernel|::gpu_kernel|::(reduce_kernel|ReduceOp|func_wrapper_t)$
    |::([AB]Unary|Binary)Functor$|^cutlass::Kernel\d?$""",
    re.VERBOSE,
)
# Among a wrapper's arguments, what is data and not code.
_DATA = re.compile(
    r"^(std::|c10::|at::Tensor$|at::detail::|at::vec::.*Vectorized$|(Trivial)?OffsetCalculator)"
    r"|^at::native::memory::|^(bool|char|short|int|long|float|double|void|true|false|\W*\d.*|)$"
)
# What a compiler or a linker adds to a name. Cython's names have dots of their own.
_PART = re.compile(r"(?<=.)(@|\.(cold|warm|part|isra|constprop|lto_priv|llvm|_omp_fn|\d+)\b).*")
_LAMBDA = re.compile(r"::(operator\(\)|'lambda|'unnamed|\$_\d|\{).*")
_INSTRUCTIONS = re.compile(r"\w*(avx|sse\d|[xyz]mm_|neon|sve_)\w*", re.IGNORECASE)
_NOISE = re.compile(
    r"\(anonymous namespace\)::|\[abi:\w+\]| (const|volatile)\b| &+(?=$|::)|__cxx11::"
)
_TOKEN = re.compile(r"\boperator(?:\(\)|\[\]|<=>|->|([-+*/%^&|~!=<>])\1?=?(?!\w))|->|\w+|.")
_CLOSING = {"<": ">", "(": ")", "[": "]", "{": "}"}


@dataclass
class _Name:
    """A qualified name without its brackets, and the template arguments of all its parts."""

    text: str = ""
    arguments: list[str] = field(default_factory=list)


def function_name(symbol: str) -> str:
    """Without types and template arguments, but for one that names an instruction set.

    A lambda gets the name of the function that it is in, and so does a part such as `f.cold`.
    """
    symbol = re.split("[.@]", symbol)[0] if symbol.startswith("_Z") else _PART.sub("", symbol)
    signature = None
    with suppress(ValueError):
        signature = pycxxfilt.itanium_demangle(symbol) if symbol.startswith("_Z") else None
    if not signature:
        return _fitted(symbol)
    name = _parsed(signature)
    first = _parsed(name.arguments[0]).text if name.arguments else ""
    variant = f"<{first}>" if _INSTRUCTIONS.fullmatch(first) else ""
    return _fitted(_wrapped(name) or name.text + variant or signature)


def kernel_name(signature: str) -> str:
    """A GPU's wrapper keeps its name, since it says how the work was launched."""
    if not re.search(r"::|\w[<(]", signature):  # Not C++, as in "Memcpy DtoD (Device -> Device)".
        return _fitted(signature)
    name = _parsed(signature)
    inner = _wrapped(name)
    return _fitted(name.text or signature) + (f"<{_fitted(inner)}>" if inner else "")


def library_name(path: str) -> str:
    """Without the tags and hashes that differ between two builds of one library."""
    if not path or path.startswith(("[anon", "/memfd:", "/dev/zero")):
        return "JIT code"
    name = PurePath(path.removesuffix(" (deleted)")).name
    return re.sub(r"\.(cpython-[\w-]+|abi3)(?=\.so)|(-[0-9a-f]{8})+(?=\.)", "", name)


def _fitted(name: str) -> str:
    """A long name loses its outer scopes, and then its end."""
    while len(name) > _LONGEST and name.count("::") > 1:
        name = name.partition("::")[2]
    return name if len(name) <= _LONGEST else f"{name[:_LONGEST]}..."


def _wrapped(name: _Name) -> str | None:
    """The code that a wrapper runs."""
    for inner in map(_parsed, name.arguments if _WRAPPER.search(name.text) else ()):
        if found := _wrapped(inner):
            return found
        if not (_WRAPPER.search(inner.text) or _DATA.search(inner.text)):
            return inner.text
    return None


def _parsed(signature: str) -> _Name:
    name = _Name()
    for part in _parts(_NOISE.sub("", signature).strip()):
        if part.startswith("<"):
            name.arguments += _split_at_commas(part[1:-1])
        elif part == " " and not name.text.endswith("operator"):
            name = _Name()  # That was the return type.
        elif part[0] not in "([&*":
            name.text += part
    return _Name(_LAMBDA.sub("", name.text), name.arguments)


def _split_at_commas(text: str) -> list[str]:
    pieces = [""]
    for part in _parts(text):
        if part == ",":
            pieces.append("")
        else:
            pieces[-1] += part
    return pieces


def _parts(text: str) -> Iterator[str]:
    """Its tokens, where brackets and all that is in them count as one."""
    part, awaited = "", []
    for token in (found[0] for found in _TOKEN.finditer(text)):
        part += token
        # Within round brackets < may be a comparison, and nothing there is needed.
        if token in _CLOSING and not (token == "<" and ")" in awaited):
            awaited.append(_CLOSING[token])
        elif awaited[-1:] == [token]:
            awaited.pop()
        if not awaited:
            yield part
            part = ""
