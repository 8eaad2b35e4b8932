"""Figures as people read them, in the terminal and the report alike."""


def number(value: float, *, signed: bool = False) -> str:
    sign = "+" if signed else ""
    if abs(value) >= 1000:
        return f"{value:{sign},.0f}"
    return (
        f"{value:{sign}.4f}"
        if 1e-3 <= abs(value) < 1 or not value
        else f"{value:{sign}.{4 if abs(value) >= 1 else 2}g}"
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
