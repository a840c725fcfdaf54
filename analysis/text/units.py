"""Numbers as people read them."""

from collections.abc import Sequence

SPEED = ("slower", "faster")
SECONDS = {
    "s": 1.0, "second": 1.0, "seconds": 1.0, "ms": 1e-3, "millisecond": 1e-3,
    "us": 1e-6, "microsecond": 1e-6, "ns": 1e-9,
}  # fmt: skip


def seconds(value: float, *, signed: bool = False) -> str:
    scaled = _in_fitting_unit(value, {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9})
    return f"+{scaled}" if signed and value >= 0 else scaled


def duration(value: float) -> str:
    minutes, rest = divmod(round(value), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def count(value: int) -> str:
    if value < 10_000:
        return str(value)
    scale, suffix = (1e6, "M") if value >= 999_500 else (1e3, "K")
    return _three_digits(value / scale) + suffix


def size(value: float) -> str:
    return _in_fitting_unit(value, {"GB": 1e9, "MB": 1e6, "kB": 1e3})


def percent(share: float) -> str:
    return f"{round(100 * share, 1):g}%"


def change(ratio: float, words: tuple[str, str] = SPEED) -> str:
    """A ratio, new over ref. Every report says it this way."""
    size, (worse, better) = times(ratio), words
    return size if size == times(1) else f"{size} {better if ratio < 1 else worse}"


def times(ratio: float) -> str:
    """How many times slower or faster, without saying which."""
    return f"{factor(max(ratio, 1 / ratio))}x"


def factor(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 2.995 else 1 if ratio < 99.95 else 0}f}"


def interval(low: float, high: float, words: tuple[str, str] = SPEED) -> str:
    """The ratios around a change. Only a span that includes 1 needs to name its directions."""
    if low < 1 < high:
        return f"{change(low, words)} to {change(high, words)}"
    return " to ".join(map(times, (high, low) if high <= 1 else (low, high)))


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int) -> str:
    return ", ".join([*names[:most], "..."] if len(names) > most else names)


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}..."


def abridged(name: str, length: int) -> str:
    """Keeps both ends, as the names of tests differ in their last part."""
    head = length // 4
    return name if len(name) <= length else f"{name[:head]}...{name[head + 3 - length :]}"


def in_one_line(text: str, length: int = 100) -> str:
    return clipped(" ".join(text.split()), length)


def _in_fitting_unit(value: float, scales: dict[str, float]) -> str:
    """The first unit that the value reaches, or else the last."""
    unit = next((name for name, scale in scales.items() if abs(value) >= scale), [*scales][-1])
    return f"{_three_digits(value / scales[unit])} {unit}"


def _three_digits(value: float) -> str:
    return f"{value:.{0 if abs(value) >= 99.95 else 1 if abs(value) >= 9.995 else 2}f}"
