"""Which function of a library lies at an offset in its file."""

import ctypes
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerDefSection
from elftools.elf.sections import SymbolTableSection

from runner.sides.machine_code import FUNCTION, SYMBOL

_INDIRECT_FUNCTION = 10
_GLIBC = re.compile(r"lib[cm](\.so\.6|-[\d.]+\.so)")
# How .eh_frame_hdr begins if its table holds pairs of 32-bit offsets from the section's start.
_TABLE_OF_OFFSETS = b"\x01\x1b\x03\x3b"
# x86's conditional jump, and its distance.
_FAR_BRANCH = re.compile(rb"\x0f[\x80-\x8f](.{4})", re.DOTALL)
# And its instruction that makes an address the first argument of a call.
_FIRST_ARGUMENT = re.compile(rb"\x48\x8d\x3d(.{4})", re.DOTALL)


class Symbol(NamedTuple):
    name: str = ""
    addresses: range = range(0)


def symbols_at(path: Path, offsets: Sequence[int]) -> list[Symbol]:
    """A name is empty unless a symbol's size covers the offset: in a stripped library, the nearest
    symbol is some other function's."""
    with suppress(OSError, ELFError), path.open("rb") as file:
        elf = ELFFile(file)
        table = elf.get_section_by_name(".symtab") or elf.get_section_by_name(".dynsym")
        if isinstance(table, SymbolTableSection) and elf.elfclass == 64:
            return _symbols(path, elf, table, _addresses(elf, offsets))
    return [Symbol()] * len(offsets)


def _addresses(elf: ELFFile, offsets: Sequence[int]) -> list[int]:
    shifts = sorted(
        (segment["p_offset"], segment["p_vaddr"] - segment["p_offset"])
        for segment in elf.iter_segments("PT_LOAD")
    )
    return [
        offset + next((shift for start, shift in reversed(shifts) if start <= offset), 0)
        for offset in offsets
    ]


def _symbols(
    path: Path, elf: ELFFile, table: SymbolTableSection, addresses: list[int]
) -> list[Symbol]:
    symbols = np.frombuffer(table.data(), SYMBOL)
    symbols = symbols[symbols["section"] != 0]
    functions = symbols[symbols["info"] & 15 == FUNCTION]
    starts, ends = functions["start"], functions["start"] + functions["size"]
    in_order = np.sort(addresses)
    is_hit = in_order.searchsorted(starts) < in_order.searchsorted(ends)

    def named(rows: np.ndarray) -> list[str]:
        return [table.stringtable.get_string(int(offset)) for offset in rows["name"]]

    indirect = symbols[symbols["info"] & 15 == _INDIRECT_FUNCTION]
    found = list(map(Symbol, named(functions[is_hit]), map(range, starts[is_hit], ends[is_hit])))
    if _GLIBC.fullmatch(path.name):
        found += _variants(path, elf, named(indirect))
    elif ".cpython-" in path.name or ".abi3." in path.name:
        found += _of_cython(path, elf, in_order)
    # Of a function's aliases, the plainest comes first.
    found.sort(key=lambda symbol: (symbol.name[:1] == "_", len(symbol.name), symbol.name))
    return [
        next((symbol for symbol in found if address in symbol.addresses), Symbol())
        for address in addresses
    ]


def _function_starts(elf: ELFFile) -> np.ndarray:
    """From the table for unwinding, which a stripped library keeps."""
    unwinding = elf.get_section_by_name(".eh_frame_hdr")
    if not (unwinding and unwinding.data().startswith(_TABLE_OF_OFFSETS)):
        return np.array([], "i8")
    offsets = np.frombuffer(unwinding.data(), "i4")[3::2].astype("i8")
    return np.asarray(unwinding["sh_addr"] + offsets)


def _of_cython(path: Path, elf: ELFFile, addresses: np.ndarray) -> Iterator[Symbol]:
    """Wheels are often stripped. But a function that Cython wrote loads its own dotted name, to
    put it into a traceback."""
    text, data = (elf.get_section_by_name(name) for name in (".text", ".rodata"))
    if not (text and data and b"cython_runtime" in (strings := data.data())):
        return
    starts, code = _function_starts(elf), text.data()
    module = re.escape(path.name.partition(".")[0]).encode()
    dotted = re.compile(rb"(?:\w+\.)*%b\.([\w.]+)\0" % module)
    for after in set(starts.searchsorted(addresses, "right").tolist()) - {0, len(starts)}:
        body, names = range(starts[after - 1], starts[after]), Counter[bytes]()
        first, last = (max(0, end - text["sh_addr"]) for end in (body.start, body.stop))
        for load in _FIRST_ARGUMENT.finditer(code, first, last):
            target = text["sh_addr"] + load.end() + int.from_bytes(load[1], "little", signed=True)
            at = target - data["sh_addr"]
            names.update(found[1] for found in [at >= 0 and dotted.match(strings, at)] if found)
        yield from (Symbol(name.decode(), body) for name, _ in names.most_common(1))


def _variants(path: Path, elf: ELFFile, names: list[str]) -> Iterator[Symbol]:
    """glibc picks a variant of memcpy, exp and others for the processor, and variants have no
    symbols. Where this process has the same library, its loader tells which one was picked, and the
    table for unwinding tells where that ends."""
    starts, versions = _function_starts(elf), elf.get_section_by_name(".gnu.version_d")
    if not isinstance(versions, GNUVerDefSection):
        return
    try:
        handle = ctypes.c_void_p(ctypes.CDLL(str(path), os.RTLD_NOLOAD)._handle)
    except OSError:
        return
    base = ctypes.cast(handle, ctypes.POINTER(ctypes.c_size_t))[0]  # link_map's first field.
    look_up = ctypes.CDLL("libdl.so.2").dlvsym
    look_up.restype = ctypes.c_size_t
    for _, (version, *_) in versions.iter_versions():
        for name in names:
            start = look_up(handle, name.encode(), version.name.encode()) - base
            after = int(np.searchsorted(starts, start, side="right"))
            if 0 < after < len(starts) and starts[after - 1] == start:
                plain = re.sub(r"^__(\w+)_finite$", r"\1", name)
                own = range(start, starts[after])
                yield from (Symbol(plain, body) for body in (own, *_shared(own, base, starts)))


def _shared(variant: range, base: int, starts: np.ndarray) -> Iterator[range]:
    """The functions into whose middle it branches, as memcpy does without the ERMS instructions."""
    for branch in _FAR_BRANCH.finditer(ctypes.string_at(base + variant.start, len(variant))):
        target = variant.start + branch.end() + int.from_bytes(branch[1], "little", signed=True)
        after = int(np.searchsorted(starts, target, side="right"))
        if 0 < after < len(starts) and starts[after - 1] != target and target not in variant:
            yield range(starts[after - 1], starts[after])
