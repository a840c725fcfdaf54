"""The bytes of `measurements.pkl`: pickles of plain values, each of which can be checked alone."""

import io
import pickle
import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from mmap import mmap
from typing import Any, NoReturn

# Every record opens with these bytes: protocol 4, then a frame.
_START = b"\x80\x04\x95"
# A record's first item is "check": its length, and the CRC-32 of its other bytes. Records that
# have no such item were written before there was one.
_CHECK = struct.Struct("<II")
_KEY, _KEY_AT = b"}\x94(\x8c\x05check\x94C\x08", len(_START) + 8
_CHECK_AT = _KEY_AT + len(_KEY)
_BODY_AT = _CHECK_AT + _CHECK.size


@dataclass(frozen=True)
class Piece:
    """A record, or with no `stored`, a stretch of damage. `end` is the offset after it."""

    stored: Any
    end: int


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        if re.fullmatch(r"[\w.]+ [\w.]+", f"{module} {name}", re.ASCII):
            raise PermissionError(
                f"it asks to load {module}.{name}, and a run holds only plain values"
            )
        raise ValueError("damaged")


def encoded(stored: dict[str, Any]) -> bytes:
    data = bytearray(pickle.dumps({"check": bytes(_CHECK.size), **stored}, protocol=4))
    data[_CHECK_AT:_BODY_AT] = _CHECK.pack(len(data), _crc(data))
    return bytes(data)


def pieces(data: mmap) -> Iterator[Piece]:
    """A last record that a crash cut short is no piece."""
    offset = 0
    while offset < len(data):
        if not (piece := _record_at(data, offset)):
            later = data.find(_START, offset + 1)
            while later > 0 and not _record_at(data, later):
                later = data.find(_START, later + 1)
            if later < 0 and _is_torn(data[offset:]):
                return
            piece = Piece(None, later if later > 0 else len(data))
        yield piece
        offset = piece.end


def _record_at(data: mmap, offset: int) -> Piece | None:
    try:
        if checked := _check_of(data[offset : offset + _BODY_AT]):
            record = data[offset : offset + checked[0]]
            if (len(record), _crc(record)) != checked:
                return None
            return Piece(_PlainUnpickler(io.BytesIO(record)).load(), offset + len(record))
        data.seek(offset)
        stored = _PlainUnpickler(data).load()
    except PermissionError:
        raise
    except Exception:  # Arbitrary bytes make pickle raise almost anything.
        return None
    # Where the first key is not "kind", it was "check", and is damaged.
    is_whole = isinstance(stored, dict) and next(iter(stored), None) == "kind"
    return Piece(stored, data.tell()) if is_whole else None


def _check_of(record: bytes) -> tuple[int, ...] | None:
    is_checked = len(record) >= _BODY_AT and record[_KEY_AT:_CHECK_AT] == _KEY
    return _CHECK.unpack_from(record, _CHECK_AT) if is_checked else None


def _crc(record: bytes | bytearray) -> int:
    return zlib.crc32(record[_BODY_AT:], zlib.crc32(record[:_CHECK_AT]))


def _is_torn(rest: bytes) -> bool:
    """A power cut may leave zeros in place of its end. A whole pickle ends in a full stop."""
    written = rest.rstrip(b"\0")
    checked = _check_of(written)
    is_short = len(written) < checked[0] if checked else not written.endswith(b"u.")
    return _START.startswith(written[:3]) and is_short and _START not in rest[1:]
