import math
import subprocess
import sys

from analysis.runs.cases import Case, Input
from runner.explain.reproducer import reproducer
from tests.analysis.made_up import manifest


def test_the_script_sees_the_arguments_as_they_were_given():
    args = {"p": math.inf, "q": -math.inf, "r": math.nan, "text": "{{ 1 }} $x \0\n'inf'"}
    case = Case("stmt", "(p, q, r, text)", (Input("x", "int8", (2,), (1,)),), args)
    script = reproducer(case, manifest(), "about {% it %}", restore=False, show_result=True)
    ran = subprocess.run([sys.executable, "-"], input=script, capture_output=True, text=True)
    assert ran.stdout.splitlines()[1:2] == [repr(tuple(args.values()))], ran.stderr
