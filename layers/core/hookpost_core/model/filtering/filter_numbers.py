"""Comparing JSON numbers exactly, by turning each into bytes that sort as its value does.

No built-in type will do: a float rounds, `Decimal` refuses a large exponent, and `int` takes
quadratic time over many digits.

A number is first written as 0.DIGITS × 10^POINT, with no zero at either end of DIGITS. Both 12.50
and 1.25e1 have the digits 125 and the point 2. Of two positive numbers, the one with the higher
point is larger, and if the points are equal, the digits decide in alphabetical order. So a number's
key is its sign, then its point, then its digits.
"""

from functools import lru_cache

# These sort before and after the key of every number, and serve as the open ends of a range.
BELOW_ALL, ABOVE_ALL = b"", b"\xff"

# The first byte of a key. The three are in ascending order.
_NEGATIVE, _ZERO, _POSITIVE = b"-", b"0", b"P"
# A table for `bytes.translate` that inverts each byte, and so reverses the order of keys. Among
# negative numbers, the one with the larger magnitude must sort first.
_INVERTED_BYTES = bytes(range(255, -1, -1))
# An exponent is cut to this many digits, which is fewer than `int` refuses to read and more than a
# filter has room for. Data is only ever compared with a filter, so the cut changes no comparison.
_MAX_EXPONENT_DIGITS = 4200


def sort_key(literal: bytes) -> bytes:
    """Return the key of a JSON number. Keys sort, and are equal, exactly as the numbers do."""
    # A shortcut for the commonest case, a positive integer.
    if literal.isdigit() and literal != b"0":
        return _POSITIVE + _integer_key(len(literal)) + literal.rstrip(b"0")
    mantissa, _, exponent = literal.lower().partition(b"e")
    whole, _, fraction = mantissa.lstrip(b"-").partition(b".")
    digits = (whole + fraction).lstrip(b"0")
    if not digits:
        return _ZERO
    point = len(digits) - len(fraction)
    if exponent:
        shift = int(exponent.lstrip(b"+-0")[:_MAX_EXPONENT_DIGITS] or b"0")
        point += -shift if exponent.startswith(b"-") else shift
    magnitude = _integer_key(point) + digits.rstrip(b"0")
    if literal.startswith(b"-"):
        # The key of -1.2 would otherwise be a prefix of the key of -1.23, and would wrongly sort
        # before it. The last byte makes the shorter key the higher one.
        return _NEGATIVE + magnitude.translate(_INVERTED_BYTES) + ABOVE_ALL
    return _POSITIVE + magnitude


@lru_cache(maxsize=256)
def _integer_key(number: int) -> bytes:
    """Return bytes that sort as the integer does: its sign, its number of digits, its digits."""
    digits = b"%d" % abs(number)
    magnitude = len(digits).to_bytes(2) + digits
    return _NEGATIVE + magnitude.translate(_INVERTED_BYTES) if number < 0 else _POSITIVE + magnitude
