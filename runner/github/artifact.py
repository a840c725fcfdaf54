"""What the measuring job leaves in its artifact, and the words that are made of that.

A fork's code has had its hands on the artifact. So nothing in it is posted as it is: the report is
made anew from the stored measurements, with all text escaped.
"""

import hashlib
import json
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from runner.analysis.errors import Exit
from runner.analysis.findings.finding import Finding
from runner.analysis.findings.summary import Summary
from runner.analysis.reports import render
from runner.analysis.runs.codec import to_plain
from runner.analysis.runs.run_folder import MANIFEST, read_run, read_versioned
from runner.analysis.text.files import write_file
from runner.analysis.text.tables import markdown_block
from runner.analysis.verdicts.gate import Ruling

RUN, _ENDING = "run", "ending.json"
_LONGEST_ERROR = 3000
# A comment is written anew once a ratio has moved by about this factor.
_NOTICEABLE = 1.25


@dataclass(frozen=True)
class Ending:
    status: int
    error: str = ""
    format: int = 1


class Artifact:
    def __init__(self, folder: Path) -> None:
        self._run, self._ending = folder / RUN, read_versioned(folder / _ENDING, Ending, 1)

    @classmethod
    def write(cls, folder: Path, ending: Ending) -> "Artifact":
        write_file(folder / _ENDING, json.dumps(to_plain(ending)))
        return cls(folder)

    @property
    def word(self) -> str:
        words: dict[int, str] = {Exit.OK: "passed", Exit.REGRESSION: "regression"}
        return words.get(self._ending.status, "unmeasured")

    @property
    def has_news(self) -> bool:
        return self.word != "passed" or bool(self._summary and self._summary.findings)

    @property
    def gist(self) -> str:
        """Equal for two results that would tell a reader the same."""
        summary = self._summary
        findings = sorted(map(_gist, summary.findings)) if summary else []
        suspects = sorted({result.case.op for result in summary.suspects}) if summary else []
        return hashlib.sha256(json.dumps([self.word, findings, suspects]).encode()).hexdigest()[:12]

    @property
    def markdown(self) -> str:
        parts, summary = [], self._summary
        is_told = summary and summary.results and summary.gate.ruling is Ruling.UNKNOWN
        if self.word == "unmeasured" and not is_told:
            parts += ["### Could not measure", "It is unknown whether the change is slower."]
            parts.append(markdown_block(self._ending.error[-_LONGEST_ERROR:], "text"))
        if summary and (self.word != "unmeasured" or summary.results):
            parts.append(render(summary, "markdown"))
        return "\n\n".join(parts)

    @cached_property
    def _summary(self) -> Summary | None:
        return Summary(read_run(self._run)) if (self._run / MANIFEST).exists() else None


def _gist(finding: Finding) -> tuple[str, str, str, int]:
    steps = math.log(finding.ratio.value, _NOTICEABLE) if finding.ratio else 0
    return finding.op, finding.kind, finding.accepted or "", round(steps)
