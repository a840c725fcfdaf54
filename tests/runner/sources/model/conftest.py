import itertools
import textwrap

import pytest

from tests.support import PYTHON, runner


@pytest.fixture
def model(tmp_path):
    """Runs `runner model` on some code, or a file, with one environment on both sides."""
    numbers = itertools.count()

    def run(code, *options, python=PYTHON, threshold="30%", **more):
        file = tmp_path / "train.py" if isinstance(code, str) else code
        if isinstance(code, str):
            file.write_text(textwrap.dedent(code))
        out = tmp_path / f"run{next(numbers)}"
        sides = ("--ref", python, "--new", python, "--threshold", threshold)
        ran = runner("model", *sides, *options, "--out", out, file, **more)
        ran.folder = out
        return ran

    return run
