"""The commands, options and exit statuses of release 8ae85ff. Later releases may add to them."""

import json
import signal

import pytest
import typer
from typer.testing import CliRunner

from runner.cli import app
from tests.support import PYTHON, ROOT, wait_for

RELEASE = ROOT / "tests" / "fixtures" / "release-8ae85ff"
COMMANDS = json.loads((RELEASE / "expected" / "commands.json").read_text())
# Each has its upgrade step in CHANGELOG.md.
REMOVED = ("--flush-l2",)
ONE_CASE = ("--ref", PYTHON, "--library", "numpy", "--cases", 1, "--shape", 8)
BREAKS_ON_NEW = (*ONE_CASE, "--stmt", "x[0]", "--new-stmt", "x[99]")


def command_named(words):
    command = typer.main.get_command(app)
    for each in words.split()[1:]:
        command = command.commands[each]
    return command


def parameters(command, kind):
    return [each for each in command.params if each.param_type_name == kind]


def options_of(command):
    return {
        spelling: "flag" if each.is_flag else "values" if each.multiple else "value"
        for each in parameters(command, "option")
        for spelling in (*each.opts, *each.secondary_opts)
    }


def arguments_of(command):
    return [
        {"many": each.nargs == -1, "required": each.required}
        for each in parameters(command, "argument")
    ]


@pytest.mark.parametrize("words", COMMANDS)
def test_a_command_takes_every_option_that_it_took_and_demands_no_other(words):
    command, released = command_named(words), COMMANDS[words]
    options = options_of(command)
    kept = {flag: kind for flag, kind in released["options"].items() if flag not in REMOVED}
    assert {flag: options.get(flag) for flag in kept} == kept
    demanded = [each for each in parameters(command, "option") if each.required]
    assert all(set(each.opts) & set(released["required"]) for each in demanded)


@pytest.mark.parametrize("words", COMMANDS)
def test_a_command_takes_every_argument_that_it_took_and_demands_no_other(words):
    arguments, released = arguments_of(command_named(words)), COMMANDS[words]["arguments"]
    for now, then in zip(arguments[: len(released)], released, strict=True):
        assert now["many"] >= then["many"]
        assert now["required"] <= then["required"]
    assert not any(each["required"] for each in arguments[len(released) :])


@pytest.mark.parametrize("spelling", ["-h", "--help", "--version"])
def test_help_and_the_version_go_to_stdout(spelling):
    shown = CliRunner().invoke(app, [spelling], prog_name="runner")
    assert (shown.exit_code, "runner" in shown.stdout) == (0, True)


def test_a_regression_exits_with_1(e2e):
    ran = e2e(*BREAKS_ON_NEW)
    assert (ran.status, "IndexError" in ran.out) == (1, True), ran.err


def test_exit_zero_turns_a_regression_into_0(e2e):
    ran = e2e(*BREAKS_ON_NEW, "--exit-zero")
    assert (ran.status, "IndexError" in ran.out) == (0, True), ran.err


@pytest.mark.parametrize("wrong", [("--no-such-option",), ("--threshold", "soon")])
def test_wrong_usage_exits_with_2_even_with_exit_zero(e2e, wrong):
    assert e2e(*BREAKS_ON_NEW, *wrong, "--exit-zero").refused(2, wrong[0].lstrip("-"))


def test_a_run_with_no_answer_exits_with_3_even_with_exit_zero(e2e):
    ran = e2e(*ONE_CASE, "--new", PYTHON, "--stmt", "x[99]", "--exit-zero")
    assert (ran.status, "IndexError" in ran.out) == (3, True), ran.err


def test_an_interrupted_run_exits_with_130_even_with_exit_zero(background, tmp_path):
    begun = tmp_path / "begun"
    stmt = f"import time; open({str(begun)!r}, 'w'); time.sleep(100)"
    options = ("--new", PYTHON, "--stmt", stmt, "--exit-zero", "--out", tmp_path / "run")
    process = background("e2e", *ONE_CASE, *options)
    wait_for(begun.exists)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
