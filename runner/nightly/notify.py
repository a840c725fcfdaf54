"""Sends a night's summary to the configured command and webhook."""

import http.client
import json
import os
import re
import subprocess
import urllib.error
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from runner.analysis.errors import CannotMeasure, Exit
from runner.analysis.history import bulletin
from runner.analysis.history.nights import AlertState, Night, write_night
from runner.envs.tools import keeper
from runner.nightly import webhooks
from runner.nightly.config import Notify

_SECONDS = 60
_FAILURES = (OSError, ValueError, http.client.HTTPException)
# Answers that find fault with the message. Any other may be mended, or pass.
_OF_THE_MESSAGE = (400, 413, 415, 422)


class _Unfit(Exception):
    """Sending this message again would not help, and would hold up all later ones."""


def channels(notify: Notify, night: Night) -> tuple[str, ...]:
    """Those that should hear of this night."""
    uneventful = all(regression.state is AlertState.OPEN for regression in night.regressions)
    if notify.only_changes and uneventful and night.status is Exit.OK:
        return ()
    return tuple(name for name in _SENDERS if getattr(notify, name))


def send_unsent(
    notify: Notify, nights: list[tuple[Path, Night]], warn: Callable[[str], None]
) -> None:
    """In order. After a failure, a channel's later nights wait too."""
    working = [name for name in _SENDERS if getattr(notify, name)]
    for folder, night in nights:
        for name in [channel for channel in working if channel in night.unsent]:
            try:
                _SENDERS[name](notify, folder, night)
            except _Unfit as error:
                warn(f"the {name} refused the message of {night.started} ({error})")
            except _FAILURES as error:
                # A webhook's address is its password.
                quotes_address = isinstance(error, ValueError | http.client.InvalidURL)
                reason = "its address is malformed" if quotes_address else error
                warn(f"the {name} failed ({reason}); the next night tries again")
                working.remove(name)
                continue
            unsent = tuple(channel for channel in night.unsent if channel != name)
            night = replace(night, unsent=unsent)
            with suppress(CannotMeasure):  # Then it is sent twice, which beats never.
                write_night(folder, night)


def _run(notify: Notify, folder: Path, night: Night) -> None:
    variables = os.environ | {"RUNNER_NIGHT": str(folder), "RUNNER_STATUS": str(night.status.value)}
    text = bulletin.as_text(folder, night)
    # sendmail, for one, delivers in the background after it has returned.
    with keeper.running(notify.command, variables, 2, text, may_detach=True) as process:
        try:
            status = process.wait(_SECONDS)
        except subprocess.TimeoutExpired:
            raise OSError(f"{notify.command[0]} timed out after {_SECONDS} seconds") from None
    if status:
        raise OSError(f"{notify.command[0]} exited with {status}")


class _NoRedirect(urllib.request.HTTPRedirectHandler):
    """A redirected POST would become a GET, and succeed without its message."""

    def redirect_request(self, *_: object) -> None:
        return None


def _post(notify: Notify, folder: Path, night: Night) -> None:
    service = notify.service or webhooks.service_of(notify.webhook or "")
    data = webhooks.body(service, bulletin.as_data(folder, night), notify.webhook or "")
    # Discord turns urllib's own name away.
    headers = {"Content-Type": "application/json", "User-Agent": "regression-runner"}
    request = urllib.request.Request(notify.webhook or "", json.dumps(data).encode(), headers)
    try:
        with urllib.request.build_opener(_NoRedirect).open(request, timeout=_SECONDS) as answer:
            said = answer.read(1000).decode(errors="replace")
    except urllib.error.HTTPError as error:
        raise _Unfit(error) if error.code in _OF_THE_MESSAGE else error from None
    if service == "teams" and (found := re.search(r"HTTP error (\d+)", said)):  # With status 200.
        raise (_Unfit if int(found[1]) in _OF_THE_MESSAGE else OSError)(found[0])


_SENDERS = {"command": _run, "webhook": _post}
