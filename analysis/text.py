"""The one way to read a text file that a person saved."""

import codecs
from pathlib import Path

from analysis import units
from analysis.errors import UserError


def read_text(path: Path, most_bytes: int) -> str:
    """UTF-8, UTF-16 or Windows-1252, with or without a BOM, and with any line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > most_bytes:
        raise UserError(f"{path} is larger than the limit of {units.size(most_bytes)}")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", "replace")
    elif b"\0" in data[:2]:
        text = data.decode("utf-16-le" if data[0] else "utf-16-be", "replace")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")
