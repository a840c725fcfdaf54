"""Sorts things into groups."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Member = TypeVar("Member")
Label = TypeVar("Label")


def grouped(members: Iterable[Member], by: Callable[[Member], Label]) -> dict[Label, list[Member]]:
    """Groups and their members keep the order in which they came."""
    groups: dict[Label, list[Member]] = {}
    for member in members:
        groups.setdefault(by(member), []).append(member)
    return groups
