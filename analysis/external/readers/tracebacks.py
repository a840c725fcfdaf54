"""Python tracebacks in a log, which may have lost their indentation."""

import re
from dataclasses import dataclass

BEGINNING = "Traceback (most recent call last)"
CHAINED = ("The above exception was", "During handling of the above")
_FRAME = re.compile(r'File "([^"]{1,1000})", line (\d{1,9})')
_EXCEPTION = re.compile(r"((?:\w{1,80}\.){0,12}[A-Z]\w{0,80})(?::(?: |$)(.*)|$)")
_USUAL_NAME = re.compile(r"\.|(Error|Exception|Exit|Interrupt|Iteration|Warning|Failed)$")
_MODEL = re.compile(r"/(?:torchbenchmark|torchbench)/(?:canary_)?models/([^/]+)/")
_GENERATED = re.compile(r"<eval_with_key>|<string>|/tmp/(tmp|torchinductor)|.*/torchinductor_")
_MOST_STRAY_LINES = 30
_LONGEST_MESSAGE = 500


@dataclass
class Crash:
    """The root cause of a chain of exceptions, with its innermost frame."""

    line: int
    exception: str = ""
    message: str = ""
    file: str = ""
    file_line: str = ""
    source: str = ""
    model: str | None = None
    outermost: str = ""

    @property
    def text(self) -> str:
        return f"{self.exception}: {self.message}".rstrip(": ") or "a traceback that is cut off"

    @property
    def is_generated(self) -> bool:
        return bool(_GENERATED.match(self.file))

    @property
    def place(self) -> str:
        if self.is_generated:
            return "generated code"
        within_package = re.split("(?:site|dist)-packages/", self.file)[-1]
        return f"{within_package}:{self.file_line}" if self.file else ""


class Tracebacks:
    def __init__(self) -> None:
        self._crash: Crash | None = None
        self._chained = False
        self._since_frame = 0

    @property
    def inside(self) -> bool:
        return self._crash is not None

    def abandon(self) -> None:
        self._crash, self._chained = None, False

    def read(self, line: str, number: int) -> Crash | None:
        """Gives a Crash when a chain begins, and fills it in as its lines come."""
        text = line.strip()
        if text.startswith(CHAINED):
            self._chained = True
        elif BEGINNING in text:
            self._crash, self._since_frame = Crash(number), 0
            is_root, self._chained = not self._chained, False
            return self._crash if is_root else None
        elif self._crash:
            self._continue(self._crash, text, indented=line != text)
        return None

    def _continue(self, crash: Crash, text: str, indented: bool) -> None:
        self._since_frame += 1
        if frame := _FRAME.match(text):
            crash.file, crash.file_line, crash.source = frame[1], frame[2], ""
            crash.outermost = crash.outermost or frame[1]
            if model := _MODEL.search(frame[1]):
                crash.model = crash.model or model[1]
            self._since_frame = 0
        elif (named := _EXCEPTION.fullmatch(text)) and self._is_exception(named[1], indented):
            crash.exception, crash.message = named[1], (named[2] or "")[:_LONGEST_MESSAGE]
            self._crash = None
        elif self._since_frame == 1:
            crash.source = text[:_LONGEST_MESSAGE]
        elif self._since_frame > _MOST_STRAY_LINES:
            self._crash = None

    def _is_exception(self, name: str, indented: bool) -> bool:
        if _USUAL_NAME.search(name):
            return "." not in name or not indented or self._since_frame > 1
        return not indented and not name.isupper() and self._since_frame in (2, 3)
