"""Telling one build's code from another's."""

import pytest

from runner.envs import fingerprint
from tests.support import ITSELF


def test_a_digest_follows_the_code_and_not_its_place(tmp_path):
    for name in ("one", "two"):
        (tmp_path / name / "package").mkdir(parents=True)
        (tmp_path / name / "package" / "kernel.so").write_bytes(b"fast")
    one, two = ([str(tmp_path / name / "package")] for name in ("one", "two"))
    assert fingerprint.digest(one) == fingerprint.digest(two)
    (tmp_path / "two/package/kernel.so").write_bytes(b"slow")
    assert fingerprint.digest(one) != fingerprint.digest(two)


@pytest.mark.heavy
def test_an_editable_packages_compiled_half_is_part_of_it(e2e, tmp_path):
    """As PyTorch's: the Python in the checkout, and `_C` and `lib/` in site-packages."""
    checkout, installed = tmp_path / "checkout" / "mine", tmp_path / "site-packages" / "mine"
    for folder in (checkout, installed / "lib"):
        folder.mkdir(parents=True)
    (installed / "_C.py").touch()
    (checkout / "__init__.py").write_text(
        "import sys, types\nc = sys.modules['mine._C'] = types.ModuleType('mine._C')\n"
        f"c.__file__ = {str(installed / '_C.py')!r}"
    )
    digests = set()
    for kernel in (b"fast", b"slow"):
        (installed / "lib" / "libmine_cpu.so").write_bytes(kernel)
        options = ("--setup", "import mine", "--stmt", "np.ones(1)", "--check-only")
        ran = e2e(*ITSELF, *options, env={"PYTHONPATH": str(checkout.parent)})
        digests.add(ran.report["new"]["build"]["packages"]["mine"]["digest"])
    assert len(digests) == 2
