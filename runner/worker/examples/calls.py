"""What a catalogue keeps of an example: one call as source text, and the ways in which it grows."""

from __future__ import annotations

from dataclasses import dataclass, field

AS_WRITTEN = "as written"


@dataclass(frozen=True)
class Variant:
    """One sort of input, as it was tried on ref.

    setup    with `growth.SIZE` in the place of the size
    axes     the features that have that size
    seconds  of one call, at the `size` that was tried
    answer   a checksum of what the call gave there, unless reading that would take too long
    """

    label: str
    setup: str
    axes: list[str]
    size: int
    seconds: float
    answer: int | None


@dataclass(frozen=True)
class ExampleCall:
    """Its first variant is the example as it was written, whose main input has these `sizes`.

    lender      the relative from whose example it has its inputs, if it has none of its own
    takes_data  whether any input is more than a number or a word
    jobs        by the functions that it calls, their parameter for a number of threads or processes
    """

    stmt: str
    variants: list[Variant]
    sizes: dict[str, int] = field(default_factory=dict)
    lender: str = ""
    takes_data: bool = False
    jobs: dict[str, str] = field(default_factory=dict)
