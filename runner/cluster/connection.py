"""Reaches a Dask scheduler, and waits for its workers."""

import logging
import platform
import re
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from analysis.errors import CannotMeasure, UserError
from analysis.text import units
from runner.settings import Resources

_CONNECTING = 15
# For one worker, and for a number that was asked for, which a batch system may have to queue.
_WAITING = {False: 60, True: 3600}


@dataclass(frozen=True)
class DaskWorker:
    """`sharers` is how many Dask workers its machine has."""

    address: str
    name: str
    sharers: int


def connect(address: str, tls: Resources) -> Any:
    try:
        from distributed import Client, Security
    except ImportError:
        raise UserError("--scheduler needs Dask: pip install 'regression-runner[dask]'") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # What matters becomes a note.
    files = {
        "tls_ca_file": tls.tls_ca_file,
        "tls_client_cert": tls.tls_cert,
        "tls_client_key": tls.tls_key,
    }
    is_file = address.endswith(".json")
    for each in (*files.values(), address if is_file else None):
        if each and not Path(each).is_file():
            raise UserError(f"there is no file {each}")
    given = {name: path for name, path in files.items() if path}
    try:
        return Client(
            **{"scheduler_file" if is_file else "address": address},
            security=Security(require_encryption=True, **given) if given else None,
            timeout=_CONNECTING,
            set_as_default=False,
        )
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise CannotMeasure(f"cannot reach the Dask scheduler {address}: {error}") from None


def workers_of(client: Any, wanted: int, say: Callable[[str], None]) -> list[DaskWorker]:
    seconds = _WAITING[wanted > 1]
    deadline = time.monotonic() + seconds
    if len(client.nthreads()) < wanted:
        say(f"waiting for {units.plural(wanted, 'Dask worker')}")
    while (found := len(client.nthreads())) < wanted:
        if time.monotonic() > deadline:
            raise CannotMeasure(
                f"after {units.duration(seconds)} the scheduler has {found} of {wanted} workers"
            )
        time.sleep(0.2)
    machines = sorted(client.run(platform.node, on_error="ignore").items())
    counts, numbers = Counter(name for _, name in machines), Counter[str]()
    workers = []
    for address, machine in machines:
        numbers[machine] += 1
        name = re.sub(r"[^\w.-]", "_", machine) + (f".{numbers[machine]}" * (counts[machine] > 1))
        workers.append(DaskWorker(address, name, counts[machine]))
    return workers
