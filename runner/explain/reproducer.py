"""Writes a standalone script for one case."""

import ast
import inspect
from string import Template

import runner.suites.input_data
from analysis.runs.cases import Case, Input
from analysis.runs.manifest import Manifest
from analysis.text.tables import one_line

# Stands for a line that is left out.
_DROP = "\0"
_SCRIPT = Template("""\
# $about
# Run it with the Python of either side$usage.
# It needs only $needs.
import os
import sys
import time

$side
for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[name] = "$threads"
$variables
$imports

STATEMENT = $stmt
SETUP = $setup


def names():
    scope = {$scope}
$inputs
    exec(SETUP, scope)
    return scope


def main():
    loop = compile("for _ in range(_calls):\\n " + STATEMENT.replace("\\n", "\\n "), "stmt", "exec")
    scope, times, calls, end = names(), [], 1, time.perf_counter() + 1
    while len(times) < 4 or time.perf_counter() < end:
$before
        scope["_calls"], start = calls, time.perf_counter()
        exec(loop, scope)$after
        times.append((time.perf_counter() - start) / calls)
        calls = $calls
    median = sorted(times)[len(times) // 2]
    print(f"$library {$module.__version__}: {1e6 * median:.2f} us per call")$show


# The rest makes the very inputs that were measured.
def array(shape, strides, dtype, *recipe):
    values = make_values(shape, strides, dtype, *recipe)
    _, sizes, steps = packing(shape, strides)
    extent = 1 + sum((size - 1) * step for size, step in zip(shape, strides))
$array


$helpers


main()
""")
_NUMPY_ARRAY = """\
    storage = np.empty(extent, dtype)
    view = lambda n, s: np.ndarray(n, dtype, storage, strides=[e * storage.itemsize for e in s])
    view(sizes, steps)[...] = values
    return view(shape, strides)"""
_TORCH_ARRAY = """\
    if dtype == "bfloat16":
        values = (values.astype(np.uint32) << 16).view(np.float32)
    storage = torch.empty(extent, dtype=getattr(torch, dtype), device="{device}")
    storage.as_strided(sizes, steps).copy_(torch.from_numpy(values))
    return storage.as_strided(shape, strides).detach()"""


def reproducer(case: Case, manifest: Manifest, about: str, restore: bool, show_result: bool) -> str:
    """With `restore`, every call gets fresh inputs."""
    library, ref, new = manifest.ref.build.library, manifest.ref, manifest.new
    torch, settings = library == "torch", manifest.settings
    stmts = case.stmt, new.stmt or case.stmt
    setups = [
        "\n".join(filter(None, (case.setup, settings.setup, side.setup))) for side in (ref, new)
    ]
    variables = (
        settings.ref_vars,
        settings.ref_vars if settings.test_variance else settings.new_vars,
    )
    differ = any(one != other for one, other in (stmts, setups, variables))
    modules = '"torch": torch, "F": torch.nn.functional' if torch else '"np": np, "numpy": np'
    values = "".join(
        f", {name!r}: {value!r}" for name, value in {"device": case.device, **case.args}.items()
    )
    synchronise = "torch.cuda.synchronize()" if case.device == "cuda" else ""
    before = filter(None, ["scope = names()" * restore, synchronise])
    script = _SCRIPT.substitute(
        about=one_line(about),
        usage=", and `ref` or `new` as its argument" if differ else "",
        needs="torch and NumPy" if torch else "NumPy",
        side='NEW = sys.argv[1:] != ["ref"]' if differ else _DROP,
        threads=case.threads,
        variables=f"os.environ.update({_by_side(*variables)})" if any(variables) else _DROP,
        imports="import numpy as np" + "\nimport torch" * torch,
        stmt=_by_side(*stmts),
        setup=_by_side(*setups),
        scope=modules + values,
        inputs="\n".join(_input(case, number, each) for number, each in enumerate(case.inputs)),
        before="\n".join(f"        {each}" for each in before) or _DROP,
        after=f"\n        {synchronise}".rstrip(),
        calls="1  # The statement changes its inputs." if restore else "1 + int(0.005 / times[-1])",
        library=library,
        module="torch" if torch else "np",
        show=_shown(stmts) if show_result else "",
        array=_TORCH_ARRAY.format(device=case.device) if torch else _NUMPY_ARRAY,
        helpers=_helpers(),
    ).replace(f"{_DROP}\n", "")
    return script if differ else script.replace("import sys\n", "", 1)


def _by_side(ref: object, new: object) -> str:
    return repr(ref) if ref == new else f"{new!r} if NEW else {ref!r}"


def _input(case: Case, number: int, each: Input) -> str:
    recipe = (
        each.shape,
        each.strides,
        each.dtype,
        each.values,
        each.axis,
        each.bounds,
        (case.seed, number),
    )
    return f"    scope[{each.name!r}] = array{recipe!r}" + ".requires_grad_()" * each.grad


def _shown(stmts: tuple[str, str]) -> str:
    """Prints the statement's value, or what it left in its first input."""
    if all([type(node) for node in ast.parse(each).body] == [ast.Expr] for each in stmts):
        return (
            '\n    scope = names()\n    print(eval(STATEMENT, scope), scope.get("x"), sep="\\nx: ")'
        )
    return '\n    scope = names()\n    exec(STATEMENT, scope)\n    print("x:", scope.get("x"))'


def _helpers() -> str:
    """The functions of `runner.suites.input_data`, without annotations and docstrings."""
    functions = [
        each
        for each in ast.parse(inspect.getsource(runner.suites.input_data)).body
        if isinstance(each, ast.FunctionDef)
    ]
    for function in functions:
        function.returns = None
        function.body = function.body[bool(ast.get_docstring(function)) :]
        for argument in function.args.args:
            argument.annotation = None
    return "\n\n\n".join(map(ast.unparse, functions))
