"""A case's code under `--compile`: its call becomes a function for `torch.compile` or `jax.jit`."""

import ast
import builtins
import re
import textwrap
from collections.abc import Iterable
from typing import NamedTuple

from runner.sides.free_names import free_names
from runner.worker.loaders.statement import returning

_OF_JAX = re.compile(r"\b(jax|jnp)\b")
_NO_DATA = {*vars(builtins), "torch", "F", "np", "numpy", "jax", "jnp"}
_JITTING = '''\
def jitted(function, *values):
    """Arrays stay arguments, or JAX would fold them into constants."""
    import jax

    leaves = map(jax.tree_util.tree_leaves, values)
    traced = [bool(own) and all(hasattr(leaf, "dtype") for leaf in own) for own in leaves]
    whole = lambda data: [was if now is None else now for now, was in zip(data, values)]
    inner = jax.jit(lambda *data: function(*whole(data)))
    return lambda *now: inner(*[own if is_data else None for own, is_data in zip(now, traced)])'''
_REPEATED_BACKWARD = """\
import torch._functorch.config
if hasattr(torch._functorch.config, "donated_buffer"):  # A backward pass could run only once.
    torch._functorch.config.donated_buffer = False"""


class Compiled(NamedTuple):
    """The `definition` follows all set-up but the forward pass."""

    definition: str
    stmt: str
    forward_pass: str


def speaks_of_jax(code: Iterable[str]) -> bool:
    return any(map(_OF_JAX.search, code))


def compiled(stmt: str, forward_pass: str, library: str, setups: Iterable[str]) -> Compiled:
    """Of a backward case it is the forward pass that is compiled, which compiles the other too."""
    call, _, rest = forward_pass.partition("\n")
    result, _, call = call.partition(" = ")
    names = sorted(free_names([call or stmt]) - _NO_DATA)
    body = ast.unparse(ast.Module(returning(ast.parse(call or stmt).body), []))
    use = f"compiled({', '.join(names)})"
    function = f"def {use}:\n{textwrap.indent(body, '    ')}"
    if speaks_of_jax([library, stmt, *setups]):
        jitting = f"compiled = jitted({', '.join(['compiled', *names])})"
        return Compiled(f"{_JITTING}\n{function}\n{jitting}", use, "")
    function = "import torch\n" * (library != "torch") + f"@torch.compile\n{function}"
    if forward_pass:
        return Compiled(f"{_REPEATED_BACKWARD}\n{function}", stmt, f"{result} = {use}\n{rest}")
    return Compiled(function, use, "")
