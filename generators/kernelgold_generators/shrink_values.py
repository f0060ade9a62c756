"""Candidate values for shrinking an integer setting or one entry of a list."""

from .problem import Shape


def list_smaller_values(value: int, minimum: int = 1) -> list[int]:
    """Ascending values in [minimum, value), including those congruent modulo a vector width."""
    options = {minimum, minimum + 1, value // 8, value // 2, value * 3 // 4, value - 2, value - 1}
    for width in (4, 8, 16, 32, 64):
        options |= {value % width, value % width + width, value - width, width + 1}
    return sorted(option for option in options if minimum <= option < value)


def replace_entry(values: Shape, index: int, value: int) -> Shape:
    return (*values[:index], value, *values[index + 1 :])
