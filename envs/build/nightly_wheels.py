"""The sides of a PyTorch PR from nightly wheels, with nothing compiled.

Each night PyTorch builds one commit of main, which the subject of that night's commit on the branch
`nightly` names. The wheel's version is that of `version.txt`, followed by the day.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from runner.analysis.errors import CannotMeasure, UserError
from runner.analysis.text import units
from runner.analysis.text.secrets import blanked
from runner.envs.build import python_only
from runner.envs.build.revision import PullRequest, Repository
from runner.envs.build.whole_build import Blueprint, Say
from runner.envs.environment import Environment
from runner.envs.tools import uv

_SUBJECT = re.compile(r"^(\d{4})-(\d\d)-(\d\d) nightly release \(([0-9a-f]{40})\)", re.MULTILINE)
# A night's build may have failed, so this many are tried in each direction.
_TRIED = 5
_MOST_NAMED = 8


@dataclass(frozen=True)
class Night:
    day: str
    commit: str


@dataclass(frozen=True)
class NightlyWheels:
    """`requirements` are installed beside PyTorch."""

    repository: Repository
    index: str
    python: str
    requirements: Sequence[str]
    say: Say

    def sides(self, pr: int, change: PullRequest) -> list[Blueprint]:
        nights = self._nights()
        at = change.head if change.has_landed else change.base
        later = [night for night in nights if self.repository.leads_to(at, night.commit)]
        earlier = [night for night in reversed(nights) if night not in later]
        if not change.has_landed:  # A night of the base itself comes first.
            exact = [night for night in later if night.commit == change.base]
            earlier, later = exact + earlier, later[len(exact) :]
        if (files := python_only.python_files(change.files)) is not None:
            nearest = earlier[:_TRIED] + ([] if change.has_landed else later[:_TRIED] + nights[-1:])
            if sides := self._laid_over(pr, change, files, nearest):
                return sides
        if change.has_landed:
            return self._either_side(pr, change, earlier, later)
        why = "changes more than Python" if files is None else "fits no wheel that the index has"
        raise UserError(f"PR {pr} has not landed, and {why}; compile it with --source")

    def _nights(self) -> list[Night]:
        """The oldest first. Those of long ago are on no index."""
        self.repository.fetch("HEAD")
        subjects = self.repository.git(
            "log", "-400", "--format=%s", self.repository.fetch("nightly")
        )
        found = _SUBJECT.findall(subjects)
        return [Night(year + month + day, commit) for year, month, day, commit in reversed(found)]

    @property
    def _variables(self) -> dict[str, str]:
        """What this index has is taken from it alone, so that no namesake elsewhere can win."""
        return {**os.environ, "UV_INDEX": self.index, "UV_INDEX_STRATEGY": "first-index"}

    def _with_wheels(self, nights: Iterable[Night]) -> Iterator[tuple[Night, str]]:
        for night in nights:
            planned = self.repository.git("show", f"{night.commit}:version.txt")
            wanted = f"torch=={planned.partition('a')[0]}.dev{night.day}"
            if uv.has_wheel(wanted, self.python, self._variables):
                yield night, wanted

    def _blueprint(
        self, wheel: str, provenance: str = "", edits: python_only.Edits | None = None
    ) -> Blueprint:
        def install(environment: Environment, log: Path) -> None:
            uv.wheels([wheel, *self.requirements], self._variables)(environment, log)
            python_only.overlay(environment, edits or {})

        holds = " ".join([wheel, *self.requirements, f"from {self.index} on Python {self.python}"])
        record = {"holds": blanked(holds)} | ({"provenance": provenance} if provenance else {})
        return Blueprint(record, self.python, install)

    def _laid_over(
        self, pr: int, change: PullRequest, files: Sequence[str], nights: Sequence[Night]
    ) -> list[Blueprint]:
        for night, wheel in self._with_wheels(nights):
            if (edits := self.repository.carried_to(night.commit, change, files)) is not None:
                self.say(f"the PR changes only Python, so it is laid over {wheel}")
                told = f"PR {pr} at {change.head[:10]} is laid over the nightly wheel {wheel}"
                return [self._blueprint(wheel), self._blueprint(wheel, told, edits)]
        return []

    def _either_side(
        self, pr: int, change: PullRequest, earlier: Sequence[Night], later: Sequence[Night]
    ) -> list[Blueprint]:
        found = [next(self._with_wheels(islice(own, _TRIED)), None) for own in (earlier, later)]
        if not (found[0] and found[1]):
            when = "after" if found[0] else "before"
            raise CannotMeasure(
                f"{blanked(self.index)} has no nightly wheel for Python {self.python} from just "
                f"{when} PR {pr} landed; compile it with --source"
            )
        (before, ref), (after, new) = found[0], found[1]
        span = f"{before.commit[:10]}..{after.commit[:10]}"
        others = self._beside(change, span)
        if any(re.match(rf"\w+ (Revert|Back out) .*#{pr}\b", line) for line in others):
            raise CannotMeasure(f"PR {pr} was reverted before {new}; compile it with --source")
        self.say("\n  ".join([f"{units.plural(len(others), 'other commit')} in {span}:", *others]))
        named = others[:_MOST_NAMED] + [f"{len(others) - _MOST_NAMED} more"] * bool(
            others[_MOST_NAMED:]
        )
        told = f"these are the nightly wheels either side of PR {pr}, and "
        told += (
            f"they also differ by {units.plural(len(others), 'other commit')} ({span}): "
            f"{'; '.join(named)}"
            if others
            else "no other commit lies between them"
        )
        return [self._blueprint(ref), self._blueprint(new, told)]

    def _beside(self, change: PullRequest, span: str) -> list[str]:
        """The other commits. Those that touch the PR's folders come first."""
        log = "log", "--first-parent", "--abbrev=10", "--format=%h %s", span
        folders = sorted({str(Path(file).parent) for file in change.files})
        near, every = (self.repository.git(*log, "--", *paths) for paths in (folders, []))
        lines = dict.fromkeys([*near.splitlines(), *every.splitlines()])
        return [line for line in lines if not change.head.startswith(line.split()[0])]
