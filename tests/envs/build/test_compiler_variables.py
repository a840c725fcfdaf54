"""What real build systems make of the variables that runner compiles with."""

import subprocess

import pytest

from runner.envs.build import requirements
from runner.envs.build.compiler_variables import with_aligned_functions
from tests.envs.extension import commit, git
from tests.support import needs_compiler

NAMES = "abcd"
CODE = "#ifndef __OPTIMIZE__\n#error not optimised\n#endif\n" + "".join(
    f"int {name}(int x) {{ return x * {factor}; }}\n" for factor, name in enumerate(NAMES, 2)
)
HEAD = '[project]\nname = "tiny"\nversion = "1"\n[build-system]\n'
PROJECTS = {
    "setuptools": {
        "setup.py": "from setuptools import Extension, setup\n"
        "setup(name='tiny', ext_modules=[Extension('core', ['core.c'])])",
        "CMakeLists.txt": "# For those who use it from C.",
    },
    "setuptools without setup.py": {
        "pyproject.toml": HEAD
        + 'requires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
        '[tool.setuptools]\next-modules = [{name = "core", sources = ["core.c"]}]',
        "CMakeLists.txt": "# For those who use it from C.",
    },
    "cmake": {
        "pyproject.toml": HEAD
        + 'requires = ["scikit-build-core"]\nbuild-backend = "scikit_build_core.build"',
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.15)\nproject(tiny C)\n"
        "add_library(core MODULE core.c)\ninstall(TARGETS core DESTINATION .)",
    },
}


@pytest.mark.heavy
@needs_compiler
@pytest.mark.parametrize("system", PROJECTS)
def test_each_function_starts_a_cache_line_and_stays_optimised(
    system, tmp_path, own_home, monkeypatch
):
    git(tmp_path, "init", "--quiet", folder := tmp_path / "tiny")
    for name, text in (PROJECTS[system] | {"core.c": CODE}).items():
        (folder / name).write_text(text)
    commit(folder)
    monkeypatch.chdir(folder)
    [built] = requirements.resolve(["git:HEAD"], print)
    [library] = built.prefix.glob("lib/*/site-packages/*core*.so")
    symbols = map(str.split, subprocess.check_output(["nm", "-D", library], text=True).splitlines())
    assert [int(symbol[0], 16) % 64 for symbol in symbols if symbol[-1] in NAMES] == [0] * len(
        NAMES
    )


def test_the_users_flags_are_kept_and_their_own_alignment_wins(tmp_path):
    aligned = with_aligned_functions(tmp_path, {"CPPFLAGS": "-DA", "CC": "clang"})
    assert aligned == {"CPPFLAGS": "-DA -falign-functions=64", "CC": "clang"}
    own = {"CXXFLAGS": "-O2 -falign-functions=16"}
    assert with_aligned_functions(tmp_path, own) == own
