"""Frozen copies of environments."""

import subprocess

from benchmarks.planting import site_packages
from envs.activation import activated
from envs.find import find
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
