"""Which native functions differ between two builds of a library, beyond having moved."""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

# An Elf64_Sym. pyelftools takes over 10 s to parse the half million of libtorch_cpu.so one by one.
SYMBOL = np.dtype(
    [("name", "u4"), ("info", "u1"), ("", "u1"), ("section", "u2"), ("start", "i8"), ("size", "i8")]
)
FUNCTION = 2
# If no more of its functions kept their size, all of a library counts as changed.
_FEWEST_KEPT = 0.7
# On x86-64, what precedes a distance: `call`, `jmp`, and the mask and value of a conditional jump's
# second byte and of an operand that is relative to the instruction.
_CALL, _JUMP, _BRANCH, _RELATIVE = 0xE8, 0xE9, (0xF0, 0x80), (0xC7, 0x05)


@dataclass(frozen=True)
class _Library:
    """`text` holds its functions, from the `address` in memory and the `offset` in the file.

    `functions` has the start in `text` and the size of each, by its name and by how many earlier
    ones have that name. `sections` has the addresses of the others, by name.
    """

    text: Any
    address: int
    offset: int
    functions: dict[tuple[bytes, int], tuple[int, int]]
    sections: dict[str, range]
    machine: str

    @classmethod
    def read(cls, path: Path) -> "_Library | None":
        """None if it does not name all of its functions."""
        with path.open("rb") as file:
            elf = ELFFile(file)
            table, text = elf.get_section_by_name(".symtab"), elf.get_section_by_name(".text")
            if not (isinstance(table, SymbolTableSection) and text and elf.elfclass == 64):
                return None
            symbols = np.frombuffer(table.data(), SYMBOL)
            is_own = symbols["section"] == elf.get_section_index(".text")
            symbols = symbols[is_own & (symbols["info"] & 15 == FUNCTION)]
            names, seen, functions = table.stringtable.data(), Counter[bytes](), {}
            for at, start, size in symbols[["name", "start", "size"]].tolist():
                name = names[at : names.index(0, at)]
                functions[name, seen[name]] = start - text["sh_addr"], size
                seen[name] += 1
            sections = {
                section.name: range(section["sh_addr"], section["sh_addr"] + section["sh_size"])
                for section in elf.iter_sections()
                if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section.name != ".text"
            }
            code = np.frombuffer(text.data(), np.uint8)
            place = text["sh_addr"], text["sh_offset"]
            return cls(code, *place, functions, sections, elf["e_machine"])

    def targets(self, fields: Any) -> Any:
        """Where in `text`, or beyond it, the four bytes at each of these places lead."""
        distances = self.text.take(fields[:, None] + np.arange(4), mode="clip").view("<i4")
        return fields + 4 + distances[:, 0]

    def lies_in(self, section: str, targets: Any) -> Any:
        """An instruction may go on for some bytes after its distance, which counts from its end."""
        span, addresses = self.sections[section], targets + self.address
        return (span.start - 4 <= addresses) & (addresses <= span.stop)


def changed_functions(ref_file: Path, new_file: Path) -> list[tuple[int, int]]:
    """The ranges of offsets in `new_file` that hold code which ref lacks. If in doubt, all of it.

    A changed constant that lies outside the functions is not seen.
    """
    ref, new = _Library.read(ref_file), _Library.read(new_file)
    kept = _KeptFunctions(ref, new) if ref and new else None
    if not (new and kept) or len(kept.starts) <= _FEWEST_KEPT * len(new.functions):
        return [(0, new_file.stat().st_size)]
    same = set(kept.starts.tolist()) - set(kept.rewritten().tolist())
    return sorted(
        {
            (new.offset + start, new.offset + start + size)
            for start, size in new.functions.values()
            if start not in same
        }
    )


@cache
def moved_functions(ref_file: Path, new_file: Path) -> list[tuple[int, int]]:
    """The addresses on ref and on new of each function that has the same instructions at both."""
    ref, new = _Library.read(ref_file), _Library.read(new_file)
    if not (ref and new and ref.functions.keys() & new.functions.keys()):
        return []
    kept = _KeptFunctions(ref, new)
    is_same = ~np.isin(kept.starts, kept.rewritten())
    before, after = kept.origins[is_same] + ref.address, kept.starts[is_same] + new.address
    return [pair for pair in zip(before.tolist(), after.tolist(), strict=True) if len({*pair}) > 1]


class _KeptFunctions:
    """Those that have one name and one size on both sides, in the order in which new has them."""

    def __init__(self, ref: _Library, new: _Library) -> None:
        self._ref, self._new = ref, new
        both = sorted(
            (start, -size, ref.functions[key][0], ref.functions[key][1])
            for key, (start, size) in new.functions.items()
            if key in ref.functions
        )
        self._all_starts, sizes, self._all_origins, ref_sizes = np.array(both).reshape(-1, 4).T
        is_kept = -sizes == ref_sizes
        self.starts, self._sizes = self._all_starts[is_kept], ref_sizes[is_kept]
        self.origins = self._all_origins[is_kept]

    def rewritten(self) -> Any:
        """The starts of those that differ in more than their distances to other code and data."""
        places = self._differences()
        is_explained = np.zeros(len(places), bool)
        for back in range(4) if self._new.machine == "EM_X86_64" else ():
            is_explained |= self._is_same_reference(places - back)
        return self.starts[self.starts.searchsorted(places[~is_explained], "right") - 1]

    def _differences(self) -> Any:
        moved = self._new.text.copy()
        spans = zip(self.starts.tolist(), self.origins.tolist(), self._sizes.tolist(), strict=True)
        for start, origin, size in spans:
            moved[start : start + size] = self._ref.text[origin : origin + size]
        return np.flatnonzero(moved != self._new.text)

    def _on_ref(self, places: Any) -> Any:
        """The same places in the same functions."""
        function = self._all_starts.searchsorted(places, "right") - 1
        return places - self._all_starts[function] + self._all_origins[function]

    def _is_same_reference(self, fields: Any) -> Any:
        """Whether a distance starts at each place, and leads to the same thing on both sides."""
        ref, new, before = self._ref, self._new, self._new.text[fields - 1]
        is_distance = np.isin(before, (_CALL, _JUMP))
        for mask, value in (_BRANCH, _RELATIVE):
            is_distance |= before & mask == value
        was, now = ref.targets(self._on_ref(fields)), new.targets(fields)
        is_same = (now >= 0) & (now < len(new.text)) & (self._on_ref(now) == was)
        for section in ref.sections.keys() & new.sections.keys():
            is_same |= ref.lies_in(section, was) & new.lies_in(section, now)
        return is_distance & is_same
