"""A log's text in pieces of whole lines, with what terminals and CI systems add taken out."""

import codecs
import re
import zlib
from collections.abc import Callable, Iterator
from gzip import GzipFile
from io import BufferedReader

from analysis.errors import UserError
from analysis.text import units
from analysis.text.files import encoding_of

LONGEST_LINE = 2**20
MOST_DECOMPRESSED = 20 * 10**9
# Deflate tops out near 1,030 to 1, which only a run of one byte or a few reaches.
MOST_EXPANSION = 700
_PIECE = 2**20
_ANSI = re.compile(r"\x1b(?:\[[0-?]{0,32}+[ -/]{0,8}+[@-~]|\][^\x07\n]{0,512}+\x07|\(B)")
_TIME = r"\d\d\d\d-\d\d-\d\dT\d\d:\d\d:\d\d(?:[.,]\d{1,9}+|)(?:Z|[-+]\d\d:?\d\d)"
_RANK = r"\[\d{1,6},\d{1,6}\]<std(?:out|err)>:|\[(?:rank|default)\d{1,6}\]: ?"
_PREFIX = re.compile(rf"\n(?:{_TIME} ?|\[{_TIME}\] ?|{_RANK}){{1,4}}+", re.ASCII)


def decoded(file: BufferedReader) -> Iterator[str]:
    """Bytes that are not of the file's encoding are dropped."""
    decoder, is_gzip = None, file.peek(2)[:2] == b"\x1f\x8b"
    for data in _decompressed(file) if is_gzip else iter(lambda: file.read(_PIECE), b""):
        # Only the start decides: further on, a run of zeros left by a crash would pass for UTF-16.
        decoder = decoder or codecs.getincrementaldecoder(encoding_of(data[:64], "utf-8"))("ignore")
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
    if "\0" in text:
        text = text.replace("\0", "")
    text = _PREFIX.sub("\n", text.replace("\ufeff", ""))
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
