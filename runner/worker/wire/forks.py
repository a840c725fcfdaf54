"""Notices a statement that forks and lets the child go on, as a second worker on the same line."""

from __future__ import annotations

import os
import select

from .messages import Raised

_CHILD_RETURNS_WITHIN = 0.05


class ForkWatch:
    """Children that end or run something else, as those of `multiprocessing` do, are in order."""

    def __init__(self) -> None:
        self._pid, self._forked = os.getpid(), False
        self._heard, self._tell = os.pipe()
        os.register_at_fork(after_in_parent=self._note_fork)

    def checked(self, answer: object) -> object:
        """The answer to send, or an error in its place. A child does not return from here."""
        if os.getpid() != self._pid:
            os.write(self._tell, b"!")
            os._exit(0)
        forked, self._forked = self._forked, False
        if forked and select.select([self._heard], [], [], _CHILD_RETURNS_WITHIN)[0]:
            return Raised("it forks, and the child does not exit", fatal=True)
        return answer

    def _note_fork(self) -> None:
        self._forked = True
