"""Each worker's private copy of the library's code."""

from pathlib import Path

import pytest

from tests.support import ITSELF


@pytest.mark.skipif(not Path("/proc/self/pagemap").exists(), reason="needs Linux's /proc")
def test_timed_calls_run_from_the_workers_own_copy_of_the_librarys_code(e2e, tmp_path):
    log = tmp_path / "seen"
    setup = f"""import re
def look():
    maps = open('/proc/self/smaps').read()
    code = maps[re.search(r'r-xp .*_multiarray_umath', maps).end():]
    size, own = (re.search(name + r':\\s+(\\d+)', code)[1] for name in ('Size', 'Anonymous'))
    print(int(own) / int(size), file=open({str(log)!r}, 'a'))"""
    ran = e2e(*ITSELF, "--setup", setup, "--stmt", "(np.sort(x), look())[0]", "--cases", 1)
    assert ran.status == 0
    shares = list(map(float, log.read_text().split()))
    assert shares[0] == 0
    assert 0 < shares[-1] < 1
