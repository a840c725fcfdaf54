"""Numbers as people read them."""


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


def change(ratio: float) -> str:
    value = 100 * (ratio - 1)
    return f"{value:+.1f}%" if abs(value) < 9.95 or -100 < value < -99 else f"{value:+.0f}%"


def factor(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 3 else 1 if ratio < 100 else 0}f}"


def interval(low: float, high: float) -> str:
    return f"[{change(low)[:-1]}, {change(high)[:-1]}]"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _in_fitting_unit(value: float, scales: dict[str, float]) -> str:
    """The first unit that the value reaches, or else the last."""
    unit = next((name for name, scale in scales.items() if abs(value) >= scale), [*scales][-1])
    return f"{_three_digits(value / scales[unit])} {unit}"


def _three_digits(value: float) -> str:
    return f"{value:.{0 if abs(value) >= 99.95 else 1 if abs(value) >= 9.995 else 2}f}"
