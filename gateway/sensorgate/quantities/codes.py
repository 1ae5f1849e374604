"""Numbers that devices send in place of a reading."""

from bisect import bisect_left

_PROBES = (85, -127, -999, -999.9, -3273)  # a DS18B20 holds 85 until its first conversion
_LOGGERS = (6999, -6999, 7999, -7999, 9999, -9999, -9999.9, -99999)
_UNSIGNED_16_BITS = (65535, 6553.5, 655.35, 655.4)
_SIGNED_16_BITS = (32767, 3276.7, 327.67, -32768, -32767, -3276.8, -327.68, -327.67, -327.7)
_32_BITS = (2**32 - 1, 429496729.5, 42949672.95, 4294967.295, 2**31 - 1, -(2**31))

ERROR_CODES: tuple[float, ...] = tuple(
    sorted([*_PROBES, *_LOGGERS, *_UNSIGNED_16_BITS, *_SIGNED_16_BITS, *_32_BITS])
)
"""The well-known ones, in order."""
_SINGLE_PRECISION = 1e-7  # the share by which a code may have changed on its way
_LARGEST_ERROR = 0.01


def may_be_error_code(value: float) -> bool:
    """Whether a reading is a well-known code. The detector `sentinel` says if it is also wrong.

    >>> may_be_error_code(655.3499755859375), may_be_error_code(655.3)
    (True, False)
    """
    at = bisect_left(ERROR_CODES, value)
    return any(
        abs(value - code) <= min(_SINGLE_PRECISION * abs(code), _LARGEST_ERROR)
        for code in ERROR_CODES[max(at - 1, 0) : at + 1]
    )
