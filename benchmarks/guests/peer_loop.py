"""Times a case of an asv suite in a plain loop. Run as: SUITE NAME-INDEX, in a scratch folder."""

import sys
import timeit

from asv_runner.discovery import get_benchmark_from_name


def seconds(suite: str, name: str) -> float:
    benchmark = get_benchmark_from_name(suite, name)
    benchmark.set_cache(benchmark.do_setup_cache())
    benchmark.do_setup()
    timer = timeit.Timer(lambda: benchmark.func(*arguments), benchmark.redo_setup)
    arguments = benchmark._build_params()
    number = benchmark.number or 1 + int(0.005 / min(timer.repeat(2, 1)))
    return float(min(timer.repeat(5, number)) / number)


if __name__ == "__main__":
    print(seconds(*sys.argv[1:]))
