"""What runs inside a Dask worker: it starts a run's agent, and passes bytes to it and back."""

import asyncio
import multiprocessing
import subprocess
import sys
import threading
from multiprocessing.connection import Connection
from pathlib import Path

_WAIT = 0.3
_agents: dict[str, Connection] = {}


def launch(run: str) -> None:
    ours, theirs = multiprocessing.Pipe()
    code = f"from runner.cluster.agent import serve; serve({theirs.fileno()})"
    with theirs:
        agent = subprocess.Popen(
            [sys.executable, "-c", code],
            cwd=Path(__file__).parents[2],
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
    _agents[run] = ours

    def reap() -> None:
        agent.wait()
        del _agents[run]

    threading.Thread(target=reap, daemon=True).start()


async def exchange(run: str, messages: list[bytes]) -> list[bytes]:
    """With no messages, it still tells the agent that its run is alive."""
    return await asyncio.to_thread(_exchange, _agents[run], messages or [b""])


def _exchange(agent: Connection, messages: list[bytes]) -> list[bytes]:
    for each in messages:
        agent.send_bytes(each)
    answers: list[bytes] = []
    while agent.poll(0 if answers else _WAIT):
        answers.append(agent.recv_bytes())
    return answers
