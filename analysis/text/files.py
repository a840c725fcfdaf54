"""The one way to read a text file that a person saved."""

import codecs
from pathlib import Path

from analysis.errors import UserError
from analysis.text import units


def encoding_of(start: bytes) -> str:
    """PowerShell writes UTF-16, in which every other byte of ordinary text is zero."""
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even, odd = start[0:64:2].count(0), start[1:64:2].count(0)
    if min(even, odd) == 0 and max(even, odd) > len(start[:64]) / 4:
        return "utf-16-le" if odd else "utf-16-be"
    return "utf-8-sig"


def read_text(path: Path, most_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > most_bytes:
        raise UserError(f"{path} is larger than the limit of {units.size(most_bytes)}")
    return decoded_text(data)


def decoded_text(data: bytes) -> str:
    """UTF-8, UTF-16 or Windows-1252, with or without a BOM, and with any line ends."""
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        text = data.decode("cp1252" if encoding == "utf-8-sig" else encoding, "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")
