"""A neighbour that takes a core and the memory bus in bursts. It ends with its standard input."""

import random
import select
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


@contextmanager
def hog() -> Iterator[None]:
    with subprocess.Popen([sys.executable, __file__], stdin=subprocess.PIPE):
        yield


def _hog() -> None:
    memory = np.ones(2**25)
    while not select.select([sys.stdin], [], [], random.uniform(0.05, 1))[0]:
        until, streaming = time.monotonic() + random.uniform(0.05, 1), random.random() < 0.5
        while time.monotonic() < until:
            if streaming:
                memory += 1


if __name__ == "__main__":
    _hog()
