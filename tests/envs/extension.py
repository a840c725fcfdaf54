"""A small compiled extension, whose `total(x)` can be made slow for some inputs."""

import subprocess

SETUP = """
from setuptools import Extension, setup
core = Extension("tiny._core", ["core.c"])
setup(name="tiny", version="1", packages=["tiny"], ext_modules=[core])
"""
CORE = """
#include <Python.h>
#include "vendor/repeats.h"

static PyObject *total(PyObject *self, PyObject *array) {
  Py_buffer view;
  if (PyObject_GetBuffer(array, &view, PyBUF_STRIDES) < 0) return NULL;
  /* Each division waits for the last, so the loop's place in memory does not change its speed. */
  long steps = (SLOW_WHEN ? 5 : 1) * REPEATS;
  volatile double quotient = 1;
  for (long step = 0; step < steps; step++) quotient = 3 / quotient;
  PyBuffer_Release(&view);
  Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"total", total, METH_O, ""}, {NULL}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_core", NULL, -1, methods};
PyMODINIT_FUNC PyInit__core(void) { return PyModule_Create(&module); }
"""
HEADER = "#define REPEATS 2000\n"


def write_extension(folder, slow_when="0"):
    (folder / "tiny").mkdir(parents=True, exist_ok=True)
    (folder / "tiny" / "__init__.py").write_text("from tiny._core import total\n")
    (folder / "setup.py").write_text(SETUP)
    (folder / "core.c").write_text(CORE.replace("SLOW_WHEN", slow_when))


def git(folder, *arguments):
    settings = ("user.name=t", "user.email=t@invalid", "protocol.file.allow=always")
    command = ["git", "-C", folder, *(word for setting in settings for word in ("-c", setting))]
    return subprocess.check_output([*command, *arguments], text=True).strip()


def commit(folder):
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "--message", "a change")
    return git(folder, "rev-parse", "HEAD")
