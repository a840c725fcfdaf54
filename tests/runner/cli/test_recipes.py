"""The commands of docs/recipes.md, on real environments."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from runner.envs.environment import Environment
from runner.envs.tools import uv
from tests.envs.extension import HEADER, write_extension
from tests.support import PYTHON, ROOT, Ran, needs_compiler

BLOCKS = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "recipes.md").read_text(), re.DOTALL)


@pytest.fixture
def recipe(tmp_path):
    def run(words, environment, more=""):
        [block] = [block for block in BLOCKS if words in block]
        path = f"{Path(PYTHON).parent}{os.pathsep}{os.environ['PATH']}"
        variables = {**os.environ, "ENV": str(environment), "PATH": path}
        script = f"{block.rstrip()} {more}"
        done = subprocess.run(
            ["bash", "-ec", script], env=variables, cwd=tmp_path, capture_output=True, text=True
        )
        return Ran(
            done.returncode,
            done.stdout,
            done.stderr,
            max(tmp_path.glob("runs/*"), default=tmp_path),
        )

    return run


@pytest.mark.heavy
@needs_compiler
def test_an_uncommitted_edit_is_measured_against_a_snapshot(recipe, tmp_path, monkeypatch):
    monkeypatch.setenv("RUNNER_HOME", str(tmp_path / "home"))
    project, log = tmp_path / "my project", tmp_path / "log"
    (project / "vendor").mkdir(parents=True)
    (project / "vendor" / "repeats.h").write_text(HEADER)
    write_extension(project)
    environment = Environment.at(project / ".venv")
    uv.create(environment.prefix, "{}.{}".format(*sys.version_info), log)
    uv.install(environment, ["numpy", "--editable", project], log)

    assert recipe("envs snapshot", environment.prefix).status == 0
    assert recipe("envs snapshot", environment.prefix).refused(2, "--force")
    write_extension(project, slow_when="view.itemsize == 8")
    uv.install(environment, ["--reinstall-package", "tiny", "--editable", project], log)

    ran = recipe("--ref before", environment.prefix, "--threshold 50% --max-numel 4K")
    assert ran.status == 1
    assert [(finding["kind"], finding["rule"]) for finding in ran.report["findings"]] == [
        ("slower", "float64")
    ]
    assert [line for line in ran.report["differences"] if line.startswith("package")] == [
        "package tiny"
    ]
    assert "same build" not in ran.out


@pytest.mark.heavy
def test_an_in_place_sort_meets_unsorted_data_at_every_call(recipe, e2e):
    shown = recipe("x.sort(", PYTHON, "--no-hunt --threshold 9000% --cases 12")
    assert any(measurement.restored for measurement in shown.measurements)
    stmt = "assert np.array_equal(x, given) and np.array_equal(w, given); x.sort(); w.sort()"
    options = ("--setup", "given = x.copy(); w = x.copy()", "--stmt", stmt)
    options += ("--shape", 500, "--cases", 8)
    ran = e2e("--ref", PYTHON, "--new", PYTHON, *options, "--threshold", "60%")
    assert set(ran.verdicts) == {"same"}
    assert any(case.x.values == "random" for case in ran.run.cases.values())


@pytest.mark.heavy
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the capabilities are x86's")
def test_one_build_with_and_without_vector_instructions(recipe, torch_python):
    options = "--threshold 30% --op softmax --cases 6 --max-numel 64K --no-hunt"
    ran = recipe("ATEN_CPU_CAPABILITY", torch_python, options)
    assert "faster" in ran.verdicts
    assert not any(case["mismatch"] for case in ran.cases)
    assert ran.report["differences"]["$ATEN_CPU_CAPABILITY"] == ["default", ""]
    assert "CPU capability usage" in ran.report["differences"]


@pytest.mark.heavy
@needs_compiler
def test_compiled_code_is_timed_for_more_shapes_than_the_recompile_limit(recipe, torch_python):
    # The function tells whether it was traced, so falling back to eager would fail the case.
    traced = "lambda x: (g(x), 1 // torch.compiler.is_compiling())[0]"
    traced = f"g = f; f = torch.compile({traced}, dynamic=False)"
    traced += "; torch._dynamo.config.recompile_limit = 1"
    options = f"--cases 3 --no-hunt --threshold 100000% --new-setup '{traced}'"
    ran = recipe("torch.compile", torch_python, options)
    assert len({tuple(case["params"]["shape"]) for case in ran.cases}) == 3
    assert set(ran.verdicts) == {"same"}
    assert all(m.new.median < m.new.first / 10 for m in ran.measurements)


@pytest.mark.heavy
def test_an_uneven_gradient_shows_a_backward_pass_that_ignores_it(recipe, torch_python):
    ran = recipe("wrong.py", torch_python, "--max-numel 999")
    assert ran.status == 1 and all(case["outputs"] == "mismatch" for case in ran.cases)


@pytest.mark.heavy
def test_exact_cases_and_backward_run_on_torch(recipe, torch_python, e2e):
    assert recipe("cases.jsonl", torch_python).verdicts == ["same", "same"]
    assert recipe("calls.jsonl", torch_python).verdicts == ["same"] * 3
    stmt = "assert x.grad is None and m.weight.grad is None; m(x).sum().backward()"
    options = ("--setup", "m = torch.nn.LayerNorm(x.shape[-1]).to(x.dtype)", "--stmt", stmt)
    options += ("--cases", 2, "--max-numel", 999, "--threshold", "60%")
    ran = e2e("--ref", torch_python, "--new", torch_python, *options)
    assert (ran.status, ran.verdicts) == (0, ["same", "same"])
