"""Numbers as people read them."""


def seconds(value: float, *, signed: bool = False) -> str:
    scale, unit = next(
        (each for each in ((1, "s"), (1e-3, "ms"), (1e-6, "us")) if abs(value) >= each[0]),
        (1e-9, "ns"),
    )
    return f"{'+' if signed and value >= 0 else ''}{_three_digits(value / scale)} {unit}"


def duration(value: float) -> str:
    minutes, rest = divmod(round(value), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def count(value: int) -> str:
    if value < 10_000:
        return str(value)
    return (
        f"{_three_digits(value / 1e6)}M" if value >= 999_500 else f"{_three_digits(value / 1e3)}K"
    )


def size(value: float) -> str:
    scale, unit = next(
        (each for each in ((1e9, "GB"), (1e6, "MB")) if abs(value) >= each[0]), (1e3, "kB")
    )
    return f"{_three_digits(value / scale)} {unit}"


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


def _three_digits(value: float) -> str:
    return f"{value:.{0 if abs(value) >= 99.95 else 1 if abs(value) >= 9.995 else 2}f}"
