"""Makes file permissions bind, for root too."""

import ctypes
import os
import sys
from contextlib import contextmanager

import pytest

_VERSION_3, _DAC_OVERRIDE = 0x20080522, 1 << 1


@contextmanager
def _as_a_plain_owner():
    if os.geteuid():
        yield
        return
    if sys.platform != "linux":
        pytest.skip("Permissions do not bind root.")
    libc = ctypes.CDLL(None)
    header, sets = (ctypes.c_uint32 * 2)(_VERSION_3, 0), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    effective = sets[0]
    sets[0] &= ~_DAC_OVERRIDE
    assert libc.capset(header, sets) == 0
    try:
        yield
    finally:
        sets[0] = effective
        libc.capset(header, sets)


@contextmanager
def read_only(*paths):
    """Also checks that the paths, and what is in them, are left as they were."""

    def snapshot():
        found = [one for path in paths for one in (path, *path.rglob("*"))]
        return {one: one.is_file() and one.read_bytes() for one in found}

    before = snapshot()
    modes = {path: path.stat().st_mode for path in before}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    try:
        with _as_a_plain_owner():
            with pytest.raises(PermissionError):
                (paths[0] / "probe" if paths[0].is_dir() else paths[0]).open("a")
            yield
        assert snapshot() == before
    finally:
        for path, mode in modes.items():
            path.chmod(mode)
