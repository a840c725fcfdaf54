"""What a misspelt name may have meant."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches


def did_you_mean(
    name: str, known: Iterable[str], otherwise: str, aliases: Mapping[str, str] | None = None
) -> str:
    """Asks about the closest known name, or the one that the closest alias stands for."""
    meanings = {**(aliases or {}), **{spelling: spelling for spelling in known}}
    close = get_close_matches(name, meanings, n=1)
    return f"did you mean {meanings[close[0]]}?" if close else otherwise
