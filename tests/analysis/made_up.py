"""Runs with made-up timings, for what needs no real ones."""

import random
from dataclasses import replace

from runner.analysis.runs.cases import Case
from runner.analysis.runs.inputs import Input
from runner.analysis.runs.manifest import Build, Host, Manifest, Side
from runner.analysis.runs.profiles import (
    Diagnosis,
    Edit,
    Frame,
    NativeFunction,
    Profile,
    PythonFunction,
    PythonProfile,
    Use,
)
from runner.analysis.runs.records import End, Measurement, Timings
from runner.analysis.runs.run_folder import create_run
from runner.meters.tasks import open_tasks
from runner.settings import Settings


def side(version="1.0", **build):
    return Side(
        f"env-{version}",
        "python",
        Build("numpy", version, "numpy.py", **{"python": "3.11.0", **build}),
    )


def manifest(**settings):
    return Manifest(
        "2026-01-01T00:00:00+00:00",
        Settings.of(**settings).stored(),
        side(),
        side("2.0"),
        Host("host", "Linux", "a CPU"),
    )


def case(number, op="sort", dtype="float32", **fields):
    return Case(op, f"np.{op}(x)", (Input("x", dtype, (number + 1,), (1,)),), seed=number, **fields)


def measurement(task, ratio, rng, noise=0.004):
    wall = 1e-6 * (1 + (task.case.x.numel if task.case.x else task.case.size or 1) / 100)
    new = tuple(wall * ratio * rng.lognormvariate(0, noise) for _ in range(4))
    return Measurement(task.case.id, task.stage, "rnnr", Timings(1, (wall,) * 4), Timings(1, new))


def made_up_run(folder, ratios, extra=(), about=None, **settings):
    """`ratios` pairs each case with its true ratio. `about` replaces parts of the manifest."""
    rng = random.Random(0)
    with create_run(folder, replace(manifest(**settings), **about or {})) as writer:
        for record in (*(each for each, _ in ratios), *extra):
            writer.append(record)
        by_id = {each.id: ratio for each, ratio in ratios}
        while tasks := open_tasks(writer.run):
            for task in tasks:
                writer.append(measurement(task, by_id[task.case.id], rng))
        writer.append(End(1.0))
    return replace(writer.run)  # Not yet judged, so that a test may edit its records.


def in_python(name, file="lib/core.py"):
    """Makes the diagnosis of a case whose added time lies in that function, which has changed."""

    def diagnosis(of, ratio):
        outer = PythonFunction(of.op, "lib/api.py", Use(1, 1, 0, 3), Use(1, 1, 0, 3))
        uses = Use(1, 0.5, 1, 11), Use(1, 1 - 0.5 / ratio, 1, 12)
        inner = PythonFunction(name, file, *uses, Edit.CHANGED, ("- quick()", f"+ {name}_slowly()"))
        frames = Frame(0, 0, 1, 1), Frame(1, 1, uses[0].share, uses[1].share)
        python, native = PythonProfile((outer, inner), frames, (600, 600)), Profile({}, {}, 0, 0)
        return Diagnosis(of.id, native, native, python)

    return diagnosis


def only_moved(of, _):
    profile = Profile({}, {}, 0, 0, (NativeFunction("loop", "lib.so", 1),), 800, moved=1)
    return Diagnosis(of.id, profile, profile, rebuilt=("lib.so",), same_calls=True)
