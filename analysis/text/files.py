"""The one way to read a text file that a person saved, and to write a file whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from runner.analysis.errors import CannotMeasure, UserError
from runner.analysis.text import units

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")


def encoding_of(data: bytes, otherwise: str) -> str:
    """UTF-8 or UTF-16, with or without a BOM, or else `otherwise`, as binary data is too."""
    import chardet

    allowed = (*_UNICODE, otherwise)
    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=allowed, no_match_encoding=otherwise
    )
    return found["encoding"] or otherwise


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
    text = data.decode(encoding_of(data, "cp1252"), "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_file(path: Path, text: str, make_folder: bool = False) -> None:
    with replacing(path, make_folder) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


@contextmanager
def replacing(path: Path, make_folder: bool = False) -> Iterator[Path]:
    """A file to write, which then replaces `path` whole, or else leaves it as it was."""
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        draft = path
    else:
        path = path.resolve()
        draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        if make_folder:
            path.parent.mkdir(exist_ok=True)
        yield draft
        if draft != path:
            draft.replace(path)
    except OSError as error:
        raise CannotMeasure(f"cannot write {path}: {error.strerror}") from None
    finally:
        if draft != path and draft.exists():
            draft.unlink()
