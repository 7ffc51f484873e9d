"""The tuning that leans on torch's and glibc's insides must not stop working unnoticed."""

import platform
import subprocess
import sys

import pytest

FAULTS = """
import resource
from fairicl.models.local import allocator

def faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(20):
        layer = [bytearray(b"x") * (1 << 20) for _ in range(16)]
        del layer
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

usual = faults()
allocator.keep_freed_memory()
print(usual, faults())
"""


def test_this_torch_has_the_onednn_operators():
    import torch

    from fairicl.models.local import kernels

    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        pytest.skip("oneDNN is for x86.")
    assert kernels.onednn_works(torch.float32)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Other allocators are left alone.")
def test_freed_activations_are_not_faulted_in_again():
    done = subprocess.run([sys.executable, "-c", FAULTS], capture_output=True, check=True)
    usual, tuned = map(int, done.stdout.split())
    assert tuned < usual / 5
