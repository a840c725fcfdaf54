"""How fast, and in how much memory, logs are read."""

import time
from collections.abc import Iterator

from benchmarks.harness import Figure, Workspace, peak_memory

_RUN = (
    "cuda eval  alexnet   1.250x p=0.00\nTIMING: entire_frame_compile:9.1 backend_compile:7.2\n"
    "Dynamo produced 1 graphs covering 22 ops with 0 graph breaks (0 unique)\n"
)
_NOISE = (
    "[2024-02-29 10:01:47,696] torch._inductor.utils: [WARNING] make_fallback(aten.cumprod): "
    "a decomposition exists\n  warnings.warn(message, stacklevel=2)\n"
)
_STAMPED = "".join(f"2024-02-29T10:01:47.6960089Z {each}" for each in _NOISE.splitlines(True))
_LOGS = {
    "100 MB of noise": (_NOISE * 7000, 10**8),
    "1 GB of noise": (_NOISE * 7000, 10**9),
    "200 MB with CI timestamps": (_STAMPED * 5000, 2 * 10**8),
    "200 MB in lines of 50 MB": ("x 1." * 12_500_000 + "\n", 2 * 10**8),
}


def logs(work: Workspace) -> Iterator[Figure]:
    for name, (filler, size) in _LOGS.items():
        file = work.new_folder("log") / "large.log"
        with file.open("w") as log:
            while log.tell() < size:
                log.write(_RUN + filler)
        start = time.monotonic()
        peak = peak_memory("logs", file)
        rate = file.stat().st_size / (time.monotonic() - start)
        file.unlink()
        value = f"{rate / 1e6:.0f} MB/s in {peak / 1e6:.0f} MB"
        yield Figure(
            f"A log: {name}", value, "50 MB/s, under 200 MB", rate >= 50e6 and peak < 200e6
        )
    folder = work.new_folder("logs")
    for number in range(4000):
        (folder / f"{number}.log").write_text(_NOISE * 20 + _RUN * 5)
    start = time.monotonic()
    peak_memory("logs", folder)
    seconds = time.monotonic() - start
    yield Figure("4,000 small logs", f"{seconds:.1f} s", "under 20 s", seconds < 20)
