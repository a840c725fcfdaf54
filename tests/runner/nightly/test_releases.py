"""Nights on real NumPy releases, at the default threshold."""

from pathlib import Path

import pytest

from benchmarks import releases

CPUINFO = Path("/proc/cpuinfo")


@pytest.mark.heavy
@pytest.mark.skipif(
    not (CPUINFO.exists() and "avx2" in CPUINFO.read_text()),
    reason="the regression is in NumPy's AVX2 code",
)
def test_real_releases_go_from_new_to_fixed_and_are_bisected(tmp_path):
    statuses, nights = zip(*releases.nights(tmp_path), strict=True)
    assert [
        [regression["state"] for regression in night["regressions"]] for night in nights
    ] == releases.EXPECTED
    assert statuses == (0, 1, 0, 0)
    assert len(list((tmp_path / "builds").glob("[!.]*"))) == 1
    assert releases.first_slow(nights[2], tmp_path / "bisect") == "numpy==2.0.2"
