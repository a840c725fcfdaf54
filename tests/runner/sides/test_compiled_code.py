"""`--compile`."""

import pytest

from runner.sides.compiled_code import compiled
from runner.sides.launch import Launch
from tests.support import PYTHON, needs_compiler

# Dynamo alone sees graph breaks, and needs no C++ compiler.
WITHOUT_INDUCTOR = """
import functools
torch.compile = functools.partial(torch.compile, backend="aot_eager")
def piece(x):
    if broken:
        torch._dynamo.graph_break()
        x.view(-1)[:1].tolist()
    return x.sin()
"""
JAX = """
from types import SimpleNamespace
tree_util, traced = SimpleNamespace(tree_leaves=lambda value: [value]), []
def jit(function):
    def jitted(*data):
        traced[:] = data
        return function(*data)
    return jitted
"""


def test_a_statement_becomes_a_function_of_its_data():
    code = compiled("w = torch.abs(w)\nmax(w, x)", "", "torch", [])
    assert code.stmt == "compiled(w, x)"
    assert code.definition.splitlines()[:2] == ["@torch.compile", "def compiled(w, x):"]
    assert code.definition.endswith("return max(w, x)")


def test_of_a_backward_case_the_forward_pass_is_compiled():
    code = compiled("grad()", "_result = torch.sum(x, dim=0)\n_outputs = 1", "torch", [])
    assert (code.stmt, code.forward_pass) == ("grad()", "_result = compiled(x)\n_outputs = 1")


def test_each_side_has_its_own_caches_for_kernels_that_are_written_in_python(tmp_path):
    launch = Launch("new", "new", tmp_path, {"CUTE_DSL_CACHE_DIR": "shared"}, tmp_path, tmp_path)
    for name in ("CUTE_DSL_CACHE_DIR", "TVM_FFI_CACHE_DIR"):
        assert launch.variables(1, None)[name].startswith(str(tmp_path))


def test_what_cannot_be_compiled_is_refused(e2e):
    sides = "--ref", PYTHON, "--new", PYTHON, "--compile"
    assert e2e(*sides, "--stmt", "np.sum(x)").refused(2, "PyTorch and JAX")


@pytest.mark.heavy
@needs_compiler
def test_a_new_graph_break_is_the_cause(e2e, torch_python):
    sides = "--ref", torch_python, "--ref-setup", "broken = 0", "--new-setup", "broken = 1"
    code = "--setup", WITHOUT_INDUCTOR, "--stmt", "piece(piece(piece(x + 1)))"
    ran = e2e(*sides, *code, "--compile", "--shape=8x8", "--cases=1", "--threshold=30%")
    [cause], [finding] = ran.report["causes"], ran.report["findings"]
    assert cause["text"].startswith("A new graph break: "), ran.out
    assert ran.report["outputs"]["checked"] == 1 and finding["reproduced"]


@pytest.mark.heavy
def test_jax_is_jitted_with_its_arrays_as_arguments(e2e, tmp_path):
    (tmp_path / "jax.py").write_text(JAX)
    sides = "--ref", PYTHON, "--new", PYTHON, "--library=numpy", "--threshold=200%"
    setup = "import jax\nweights, axis = np.ones(3), 0"
    stmt = "assert jax.traced[0] is None and jax.traced[1] is weights; weights.sum(axis)"
    ran = e2e(*sides, "--setup", setup, "--stmt", stmt, "--compile", cwd=tmp_path)
    assert (ran.status, ran.verdicts) == (0, ["same"]), ran.out
