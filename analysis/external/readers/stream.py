"""A log's text in pieces of whole lines, with what terminals and CI systems add taken out."""

import codecs
import re
import zlib
from collections.abc import Callable, Iterator
from gzip import GzipFile
from io import BufferedReader

from runner.analysis.errors import UserError
from runner.analysis.text import units
from runner.analysis.text.files import encoding_of

LONGEST_LINE = 2**20
MOST_DECOMPRESSED = 20 * 10**9
# Deflate tops out near 1,030 to 1, which only a run of one byte or a few reaches.
MOST_EXPANSION = 700
_PIECE = 2**20
_ANSI = re.compile(r"\x1b(?:\[[0-?]{0,32}+[ -/]{0,8}+[@-~]|[\]_][^\x07\n]{0,512}+\x07|\(B)")
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9}+|)"
_DAY, _ZONE = r"\d\d\d\d-\d\d-\d\d", r"(?:Z|[-+]\d\d:?\d\d)"
_PREFIXES = (
    # GitHub, and with the number of a stream GitLab. Then other spellings of a date and a time.
    rf"{_DAY}(?:T{_CLOCK}{_ZONE}(?: [0-9a-f]{{2}}[OE][ +]| ?)|[T ]{_CLOCK}{_ZONE}? )",
    rf"\[(?:{_DAY}[T ]|){_CLOCK}(?: ?{_ZONE}| UTC|)\] ?",
    rf"{_CLOCK}  ?",  # Jenkins
    r"_bk;t=\d{1,16}+\x07?",  # Buildkite, where its escape character is lost
    r"##\[(?:group|error|warning|command)\]",
    # Horovod, which may put a date first, and Open MPI.
    rf"(?:[MTWFS]\w\w \w\w\w [ \d]\d {_CLOCK} \d{{4}}|)\[[\w.@,-]{{1,99}}+\]<std(?:out|err)>:",
    r"\[[a-z_]{1,20}+\d{1,6}+\]: ?",  # torchrun
    r"\[\d{1,6}+\] | {0,5}+\d{1,6}+: ",  # MPICH, and Slurm's --label
)
_PREFIX = re.compile(rf"\n(?=[\[\d_#MTWFS]| {{1,5}}+\d)(?:{'|'.join(_PREFIXES)}){{1,4}}+", re.ASCII)
# `gh run view --log` puts the job and the step first.
_JOB_AND_STEP = re.compile(rf"\n[^\t\n]{{1,300}}+\t[^\t\n]{{1,300}}+\t(?={_DAY}T)", re.ASCII)
# GitLab cuts a line in parts where its program paused.
_CONTINUED = re.compile(rf"\n{_DAY}T{_CLOCK}Z [0-9a-f]{{2}}[OE]\+", re.ASCII)
_LOOK_ALIKES = dict.fromkeys("\xa0\u2007\u202f", " ") | dict.fromkeys("\ufeff\u200b\u2060", "")


def _drop(error: UnicodeError) -> tuple[str, int]:
    """The byte A0 is a no-break space in Windows-1252, and so still parts two words."""
    assert isinstance(error, UnicodeDecodeError)
    return " " if error.object[error.start] == 0xA0 else "", error.end


codecs.register_error("runner-drop", _drop)


def decoded(file: BufferedReader) -> Iterator[str]:
    """Bytes that are not of the file's encoding are dropped."""
    decoder, is_gzip = None, file.peek(2)[:2] == b"\x1f\x8b"
    for data in _decompressed(file) if is_gzip else iter(lambda: file.read(_PIECE), b""):
        # Only the start decides: further on, a run of zeros left by a crash would pass for UTF-16.
        if not decoder:
            decoder = codecs.getincrementaldecoder(encoding_of(data[:64], "utf-8"))("runner-drop")
        yield decoder.decode(data)


def _decompressed(file: BufferedReader) -> Iterator[bytes]:
    total = 0
    try:
        with GzipFile(fileobj=file) as archive:
            while data := archive.read(_PIECE):
                total += len(data)
                is_bomb = total > 10**8 and file.seekable() and total > MOST_EXPANSION * file.tell()
                if is_bomb or total > MOST_DECOMPRESSED:
                    raise UserError(
                        f"it expands past the limit of {units.size(MOST_DECOMPRESSED)}, or "
                        f"{MOST_EXPANSION} times its size"
                    )
                yield data
    except (EOFError, zlib.error) as error:
        raise UserError(f"its gzip data is cut off or damaged ({error})") from None


def cleaned(text: str) -> str:
    """For text that starts with a newline, as every line of the result then does.

    A progress bar's carriage return starts a new line too, marked by keeping the return, so that
    line numbers stay those of the file.
    """
    if "\x1b" in text:
        text = _ANSI.sub("", text)
    text = text.replace("\0", "")
    if not text.isascii():
        for odd, plain in _LOOK_ALIKES.items():
            text = text.replace(odd, plain)
    if "\t" in text:
        text = _JOB_AND_STEP.sub("\n", text)
    if "+" in text:
        text = text[:1] + _CONTINUED.sub("", text[1:])
    text = _PREFIX.sub("\n", text)
    if "\r" in text:
        text = text.replace("\r\n", "\n").removesuffix("\r").replace("\r", "\n\r")
    return text


def whole_lines(pieces: Iterator[str], on_cut: Callable[[], object]) -> Iterator[str]:
    """Cleaned pieces that each start with a line break. An overlong line keeps its two ends."""
    rest = "\n"
    for piece in pieces:
        text = rest + piece
        end = max(text.rfind("\n"), text.rfind("\r", 0, -2))
        rest = text[end:]
        if end:
            yield cleaned(text[:end])
        if len(rest) > LONGEST_LINE:
            rest = f"{rest[: LONGEST_LINE // 2]} {rest[-LONGEST_LINE // 2 :]}"
            on_cut()
    yield cleaned(rest)
