"""Telling one build's code from another's."""

from envs import fingerprint


def test_a_digest_follows_the_code_and_not_its_place(tmp_path):
    for name in ("one", "two"):
        (tmp_path / name / "package").mkdir(parents=True)
        (tmp_path / name / "package" / "kernel.so").write_bytes(b"fast")
    one, two = ([str(tmp_path / name / "package")] for name in ("one", "two"))
    assert fingerprint.digest(one) == fingerprint.digest(two)
    (tmp_path / "two/package/kernel.so").write_bytes(b"slow")
    assert fingerprint.digest(one) != fingerprint.digest(two)
