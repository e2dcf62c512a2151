"""Short, readable text for numbers and durations of any magnitude."""

MINUTE, HOUR, DAY, YEAR = 60, 3600, 86_400, 31_557_600
_UNITS = {"years": YEAR, "days": DAY, "hours": HOUR, "minutes": MINUTE}


def format_approximate(number: float, digits: int = 2) -> str:
    """Round to `digits` significant digits, as in 0.042, 31,000 or 2.6e15."""
    rounded = float(f"{number:.{digits}g}")
    if 1e-3 <= abs(rounded) < 1e6 or not rounded:
        return f"{rounded:,g}"
    mantissa, exponent = f"{rounded:e}".split("e")
    return f"{float(mantissa):g}e{int(exponent)}"


def format_count(count: float) -> str:
    """Format in full from 100 to a million; with three digits below, and two above."""
    if 100 <= abs(count) < 10**6:
        return f"{count:,.0f}"
    return format_approximate(count, 3 if abs(count) < 100 else 2)


def format_duration(seconds: float) -> str:
    """Format `seconds` in the largest unit in which the value is at least 2."""
    for unit, length in _UNITS.items():
        if seconds >= 2 * length:
            return f"{format_approximate(seconds / length)} {unit}"
    unit, factor = ("s", 1) if seconds >= 0.1 else ("ms", 1000)
    return f"{format_approximate(factor * seconds)} {unit}"
