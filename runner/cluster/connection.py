"""Reaches a Dask scheduler, and waits for its workers."""

import importlib.util
import logging
import platform
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.analysis.errors import CannotMeasure, UserError
from runner.analysis.text import units
from runner.settings import Resources

_CONNECTING = 15
# A batch system may have to queue the jobs.
_WAITING = 3600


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
    for path in (*files.values(), address if is_file else None):
        if path and not Path(path).is_file():
            raise UserError(f"there is no file {path}")
    given = {name: path for name, path in files.items() if path}
    try:
        return Client(
            **{"scheduler_file" if is_file else "address": address},
            security=Security(require_encryption=True, **given) if given else None,
            timeout=_CONNECTING,
        )
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise CannotMeasure(f"cannot reach the Dask scheduler {address}: {error}") from None


def lease_of(client: Any) -> Any:
    """Dask renews it for as long as this process lives."""
    from distributed import Semaphore

    return Semaphore(scheduler_rpc=client.scheduler, loop=client.loop)


def workers_of(
    client: Any, wanted: int, warn: Callable[[str], None], say: Callable[[str], None]
) -> list[DaskWorker]:
    if len(client.nthreads()) < wanted:
        say(f"waiting up to an hour for {units.plural(wanted, 'Dask worker')}")
    try:
        client.wait_for_workers(wanted, _WAITING)
    except TimeoutError:
        found = len(client.nthreads())
        raise CannotMeasure(
            f"after an hour the scheduler has {found} of {wanted} workers"
        ) from None
    has_runner = client.run(lambda: bool(importlib.util.find_spec("runner")), on_error="ignore")
    machines = []
    for address, machine in sorted(client.run(platform.node, on_error="ignore").items()):
        if has_runner.get(address):
            machines.append((address, machine))
        else:
            warn(f"{machine} was left out: runner is not installed beside its Dask worker")
    if not machines:
        raise CannotMeasure("runner is installed beside none of the Dask workers")
    counts, numbers = Counter(name for _, name in machines), Counter[str]()
    workers = []
    for address, machine in machines:
        numbers[machine] += 1
        name = re.sub(r"[^\w.-]", "_", machine)
        name = f"{name}.{numbers[machine]}" if counts[machine] > 1 else name
        workers.append(DaskWorker(address, name, counts[machine]))
    return workers
