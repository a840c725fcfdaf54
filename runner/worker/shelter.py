"""Keeps a library's examples from doing harm by accident. It is no sandbox for hostile code."""

from __future__ import annotations

import ctypes
import os
import resource
import socket
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

_CLONE_NEWUSER, _CLONE_NEWNET = 0x10000000, 0x40000000
_DROPPED = ("DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS", "SSH_AUTH_SOCK")
_HEADLESS = {"MPLBACKEND": "Agg", "QT_QPA_PLATFORM": "offscreen", "SDL_VIDEODRIVER": "dummy"}
_STARTS = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "webbrowser.open"}
# The process that makes the forks for trials must do these.
_OF_THE_EXPORTER = {
    "os.fork": "starts another process",
    "os.kill": "sends a signal",
    "os.killpg": "sends a signal",
}
# By audit event, the places among its arguments of the paths that it changes.
_CHANGES = {
    "os.remove": [0], "os.rmdir": [0], "os.mkdir": [0], "os.rename": [0, 1], "os.truncate": [0],
    "os.chmod": [0], "os.chown": [0], "os.link": [1], "os.symlink": [1], "shutil.rmtree": [0],
    "sqlite3.connect": [0],
}  # fmt: skip
# What was refused, each in words that follow "its example".
refusals: list[str] = []


def enter() -> None:
    """The working directory must be a scratch folder, in which the home will be."""
    home = Path("home").absolute()
    home.mkdir(exist_ok=True)
    for name in [name for name in os.environ if name in _DROPPED or name.startswith("XDG_")]:
        del os.environ[name]
    os.environ.update(_HEADLESS, HOME=str(home))
    _leave_the_network()
    for method in ("connect", "connect_ex", "sendto", "bind"):
        setattr(socket.socket, method, _no_network)
    socket.getaddrinfo = socket.gethostbyname = _no_network


def limit_memory(more_bytes: int) -> None:
    """So that an input which grows too fast raises an error, and does not fill the machine."""
    with suppress(OSError, ValueError):
        written = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (written + more_bytes, hard))


def _leave_the_network() -> None:
    """Where Linux allows it, which also holds for compiled code and for other programs."""
    unshare, user, group = getattr(ctypes.CDLL(None), "unshare", None), os.getuid(), os.getgid()
    if unshare and unshare(_CLONE_NEWNET) and not unshare(_CLONE_NEWUSER | _CLONE_NEWNET):
        with suppress(OSError):
            Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
            Path("/proc/self/setgroups").write_text("deny")
            Path("/proc/self/gid_map").write_text(f"{group} {group} 1")


def _no_network(*_: Any, **__: Any) -> NoReturn:
    _refuse("uses the network")


def police() -> None:
    """Refuses all else that reaches beyond the folder. It slows Python, so only trials have it."""
    folder, exporter = Path.cwd().resolve(), os.getpid()

    def is_outside(path: Any) -> bool:
        if isinstance(path, int) or str(path) == os.devnull:
            return False
        place = Path(os.fsdecode(path)).resolve()
        return folder not in (place, *place.parents) and "__pycache__" not in place.parts

    def check(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            if arguments[2] & (os.O_WRONLY | os.O_RDWR) and is_outside(arguments[0]):
                _refuse("writes outside its folder")
        elif event in _CHANGES:
            is_there = event == "os.mkdir" and Path(os.fsdecode(arguments[0])).exists()
            if not is_there and any(is_outside(arguments[at]) for at in _CHANGES[event]):
                _refuse("writes outside its folder")
        elif event in _STARTS and not _only_looks(arguments):
            _refuse("starts another program")
        elif event == "builtins.input":
            _refuse("asks for input")
        elif event in _OF_THE_EXPORTER and os.getpid() != exporter:
            _refuse(_OF_THE_EXPORTER[event])

    sys.addaudithook(check)


def _only_looks(arguments: tuple[Any, ...]) -> bool:
    """Libraries start programs to find their own files, and to count the cores."""
    modules = {
        frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe())
    }
    return bool(modules & {"ctypes.util", "platform"}) or arguments[0] in ("lscpu", "sysctl")


def _refuse(what: str) -> NoReturn:
    refusals.append(what)
    raise PermissionError(f"an example that {what} is not run")
