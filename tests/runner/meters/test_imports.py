"""`--metric import`, on two copies of a small package."""

import subprocess

import pytest

from tests.support import PYTHON

WAIT = "import time\nend = time.perf_counter() + 0.06\nwhile time.perf_counter() < end: pass\n"
FILES = {
    "shop/__init__.py": "from shop import cart, eager",
    "shop/cart.py": "",
    "shop/eager/__init__.py": "",
    "shop/lazy/__init__.py": "",
    "shop/_own/__init__.py": "",
    "shop/tests/__init__.py": "raise SystemExit",
    "heavy.py": "import heavier",
    "heavier.py": WAIT,
}


@pytest.fixture
def compared(e2e, tmp_path):
    def run(changes, *options):
        for side, files in (("ref", FILES), ("new", FILES | changes)):
            for name, text in files.items():
                (file := tmp_path / side / name).parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text)
        paths = [f"--{side}-var=PYTHONPATH={tmp_path / side}" for side in ("ref", "new")]
        return e2e("--ref", PYTHON, *paths, "--library=shop", "--metric=import", *options)

    return run


@pytest.mark.heavy
def test_a_newly_loaded_module_is_the_cause_and_only_its_subpackage_is_slower(compared, tmp_path):
    ran = compared({"shop/lazy/__init__.py": "import heavy"}, "--threshold=100%")
    verdicts = {case["op"]: case["verdict"] for case in ran.cases}
    assert verdicts == {"shop": "same", "shop.eager": "same", "shop.lazy": "slower"}, ran.out
    [cause], [finding] = ran.report["causes"], ran.report["findings"]
    assert (ran.status, cause["text"]) == (1, "The module heavy is newly loaded")
    assert finding["causes"][0].startswith("only new loads heavy, from shop.lazy")
    script, variables = ran.folder / finding["reproducer"], {"PYTHONPATH": str(tmp_path / "new")}
    printed = subprocess.check_output([PYTHON, script], env=variables, text=True)
    assert finding["reproduced"] and float(printed.split()[2]) > 0.06


@pytest.mark.heavy
def test_a_slower_module_is_one_cause_for_all_that_load_it(compared):
    ran = compared({"shop/cart.py": WAIT}, "--threshold=100%")
    [cause] = ran.report["causes"]
    assert (cause["text"], len(cause["ops"])) == ("The module shop.cart takes longer to load", 3)
    assert "3 packages slower to import from 1 cause" in ran.out


def test_a_subpackage_that_new_cannot_import_is_a_failure(compared):
    ran = compared({"shop/lazy/__init__.py": "import absent"}, "--op=shop.lazy")
    [case] = ran.cases
    assert (ran.status, case["side"]) == (1, "new") and "'absent'" in case["reason"]


def test_what_cannot_be_imported_is_refused(compared):
    assert compared({}, "--op=shop.lazzy").refused(2, "did you mean", "shop.lazy")
    assert compared({}, "--stmt=1").refused(2, "--metric import", "--stmt")
