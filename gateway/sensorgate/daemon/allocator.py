"""Has glibc give freed memory back to the system. With another C library it does nothing."""

import ctypes

_M_TRIM_THRESHOLD = -1  # these three are from malloc.h
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8
_libc = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_libc, "malloc_trim")


def keep_little(largest: int) -> None:
    """A block of more than `largest` bytes goes back as soon as it is freed.

    Left to itself, glibc raises that limit after the first large block, and gives each thread a
    heap of its own.
    """
    if _IS_GLIBC:
        _libc.mallopt(_M_MMAP_THRESHOLD, largest)
        _libc.mallopt(_M_TRIM_THRESHOLD, 2 * largest)
        _libc.mallopt(_M_ARENA_MAX, 1)


def give_back() -> None:
    """Free pages in the middle of the heap go back only when asked."""
    if _IS_GLIBC:
        _libc.malloc_trim(0)
