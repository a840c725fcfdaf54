"""Frozen copies of environments."""

import subprocess

import pytest

from benchmarks.planting import site_packages
from runner.envs.activation import activated
from runner.envs.find import find
from runner.envs.tools import uv
from tests.support import PYTHON, needs_compiler, runner


@needs_compiler
def test_a_snapshot_keeps_a_library_that_is_found_by_an_absolute_path(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNNER_HOME", str(tmp_path / "home"))
    project, prefix = tmp_path / "project", tmp_path / "env"
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", prefix], check=True)
    packages = site_packages(prefix / "bin" / "python")
    (packages / "mine.pth").write_text(f"{project}\n")
    (packages / "mine-1.dist-info").mkdir()
    link = f'{{"url": "{project.as_uri()}", "dir_info": {{"editable": true}}}}'
    (packages / "mine-1.dist-info" / "direct_url.json").write_text(link)
    (project / "build").mkdir(parents=True)
    (project / "mine.py").write_text(
        "import ctypes; answer = ctypes.CDLL(__file__[:-7] + 'outer.so').outer()"
    )

    def compiled(code, output, *flags):
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", project / output, *flags]
        subprocess.run(command, input=code, text=True, check=True)

    compiled("int inner(void) { return 1; }", "build/libinner.so")
    flags = (f"-L{project}/build", "-linner", f"-Wl,-rpath,{project}/build,--enable-new-dtags")
    compiled("int inner(void); int outer(void) { return inner(); }", "outer.so", *flags)
    assert runner("envs", "snapshot", "frozen", "--from", prefix).status == 0
    compiled("int inner(void) { return 2; }", "build/libinner.so")
    for name, expected in (("frozen", "1"), (str(prefix), "2")):
        environment = find(name)
        command = [environment.python, "-c", "import mine; print(mine.answer, end='')"]
        assert subprocess.check_output(command, env=activated(environment), text=True) == expected


@pytest.mark.heavy
@needs_compiler
def test_a_snapshot_keeps_both_halves_of_a_scikit_build_project(tmp_path, monkeypatch, e2e):
    monkeypatch.setenv("RUNNER_HOME", str(tmp_path / "home"))
    project, prefix = tmp_path / "project", tmp_path / "env"
    (project / "mine").mkdir(parents=True)
    (project / "pyproject.toml").write_text(
        '[build-system]\nrequires = ["scikit-build-core"]\n'
        'build-backend = "scikit_build_core.build"\n[project]\nname = "mine"\nversion = "1"\n'
    )
    (project / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.15)\nproject(mine C)\nadd_library(cpu SHARED cpu.c)\n"
        "install(TARGETS cpu DESTINATION mine/lib)\ninstall(FILES _C.py DESTINATION mine)\n"
    )
    (project / "_C.py").write_text(
        "import ctypes; cpu = ctypes.CDLL(__file__[:-5] + 'lib/libcpu.so')"
    )
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", prefix], check=True)

    def built(python, kernel):
        code = f"from mine._C import cpu; answer = {python} + cpu.kernel()"
        (project / "mine" / "__init__.py").write_text(code)
        (project / "cpu.c").write_text(f"int kernel(void) {{ return {kernel}; }}")
        options = ["--reinstall", "--editable", project]
        uv.install(find(str(prefix)), options, tmp_path / "log")

    def compared():
        options = ("--setup", "import mine", "--stmt", "mine.answer", "--check-only")
        return e2e("--ref", "frozen", "--new", prefix, *options)

    built(10, 1)
    assert runner("envs", "snapshot", "frozen", "--from", prefix).status == 0
    built(10, 2)
    assert ((ran := compared()).status, "same build" in ran.notes) == (1, False), ran.err
    built(9, 2)
    assert compared().status == 0
