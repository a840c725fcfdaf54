import json
import re
import subprocess

import polars as pl
import pytest

import runner
from tests.analysis.made_up import case, made_up_run
from tests.support import PYTHON, ROOT
from tests.support import runner as command

SLOWER = {"stmt": "np.sort(x)", "new_stmt": "[np.sort(x) for _ in range(9)][0]", "hunt": False}


@pytest.mark.heavy
def test_a_script_with_no_main_guard_runs_once_beside_its_own_analysis_module(tmp_path):
    options = SLOWER | {"shape": (20, 30), "cases": 2, "new_var": {"A": 1}, "threshold": 0.5}
    script = f"import runner, analysis\nprint(analysis.WORD)\nfound = runner.compare(**{options})\n"
    script += "print(found.status, found.findings[0].kind, {row['numel'] for row in found.rows()})"
    (tmp_path / "script.py").write_text(script)
    (tmp_path / "analysis.py").write_text("WORD = 'begins'")
    (tmp_path / "envs.py").write_text("raise SystemExit('this hides a package of runner')")
    done = subprocess.run([PYTHON, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "begins\n1 slower {600}\n", done.stderr
    assert "measuring 2 cases" in done.stderr
    assert "$A" in runner.load(next(tmp_path.glob("runs/*"))).__repr__()


@pytest.mark.heavy
def test_the_manuals_test_passes(tmp_path):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    exec(code, scope := {})
    scope["test_the_kernel_is_no_slower_than_its_reference"](tmp_path)
    assert {result.verdict for result in runner.load(tmp_path / "run").cases} == {"faster"}


def test_a_report_displays_and_gives_rows_of_one_type_a_column(tmp_path):
    values = [1, 2.5, "<all>", None]
    cases = [
        case(n, args={"k": value, "p": values[n % 2], "op": n}) for n, value in enumerate(values)
    ]
    made_up_run(tmp_path / "run", [(drawn, 2.0) for drawn in cases])
    report = runner.load(str(tmp_path / "run"))
    table = pl.DataFrame(report.rows())
    assert table["k"].to_list() == ["1", "2.5", "<all>", None] and table["p"].dtype == pl.Float64
    assert table["arg_op"].to_list() == [0, 1, 2, 3] and set(table["op"]) == {"sort"}
    assert (report.status, report.findings[0].ratio) == (1, pytest.approx(2, rel=0.02))
    assert report.findings[0].least <= report.findings[0].ratio <= report.findings[0].most
    assert "SLOWER" in repr(report) and "&lt;all&gt;" in report._repr_html_()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"treshold": 0.1}, "did you mean threshold?"),
        ({"hunt": "no"}, "True or False"),
        ({"stmt": len}, "takes text, a number or a path"),
        ({"new_var": {"K": None}}, "new_vars['K'] takes text, a number or a path, not None"),
        ({"stmt": "x\0"}, "null byte"),
        (SLOWER | {"cases": 0}, "--cases"),
        (SLOWER | {"stmt": "x +"}, "not valid Python"),
        (SLOWER | {"ref": "--help"}, "no environment named --help"),
        ({"resume": True}, "no run"),
    ],
)
def test_bad_input_raises_the_one_error_and_leaves_no_run(options, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(runner.Error, match=re.escape(words)) as raised:
        runner.compare(**options)
    assert raised.value.status == 2 and not [*tmp_path.glob("runs/*")]


def test_progress_that_looks_like_an_error_is_not_taken_for_one(tmp_path, capsys):
    (suite := tmp_path / "suite.py").write_text("import sys; print('error: none', file=sys.stderr)")
    with pytest.raises(runner.Error, match="defines no operator") as raised:
        runner.compare(new=PYTHON, suite=suite, out=tmp_path / "run")
    assert "none" not in str(raised.value) and capsys.readouterr().err == "error: none\n"


def test_a_folder_that_is_no_run_raises_the_same_error(tmp_path):
    with pytest.raises(runner.Error, match="not a run folder"):
        runner.load(tmp_path)


def test_the_shortest_question_takes_the_active_environment(tmp_path):
    stmts = ("--stmt", "x + y", "--new-stmt", "np.add(x, y)", "--cases", 2, "--threshold", "90%")
    options = (*stmts, "--max-numel", 99, "--format", "json", "--output", "answer.json")
    ran = command("e2e", *options, cwd=tmp_path, env={"VIRTUAL_ENV": "", "CONDA_PREFIX": ""})
    assert (ran.status, ran.out) == (0, ""), ran.err
    assert json.loads((tmp_path / "answer.json").read_text())["ref"]["interpreter"] == PYTHON
    absent = command("e2e", *stmts, cwd=tmp_path, env={"VIRTUAL_ENV": str(tmp_path / "gone")})
    assert absent.refused(2, "no environment at", "gone")
    assert command("e2e", *stmts, "--output", "no/such", cwd=tmp_path).refused(2, "--output")
