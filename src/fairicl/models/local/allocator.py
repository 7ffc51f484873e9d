"""Tunes glibc's memory allocator through mallopt(3) and malloc_trim(3).

Other systems are left alone. `python -m benchmarks.allocator` measures the gain from each call.
"""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def release_freed_memory() -> None:
    """Return freed memory to the system, so that repacked weights are not held twice."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def keep_freed_memory() -> None:
    """Make glibc keep freed memory for reuse.

    By default it hands each layer's activations back to the system, and then faults them in again.
    """
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 256 << 20)
