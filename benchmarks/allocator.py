"""What each piece of allocator tuning is worth: `python -m benchmarks.allocator`."""

import os
import resource
import statistics
import subprocess
import sys

from benchmarks import local, prompts
from fairicl.models.local import allocator, model

VARIANTS = ("nothing", "keep_freed_memory", "release_freed_memory", "GOMP_SPINCOUNT")


def measure(without):
    if without == "GOMP_SPINCOUNT":
        model._prepare_libraries = lambda: None
    elif without != "nothing":
        setattr(allocator, without, lambda: None)
    default, rows = local.default_model(), prompts.grid(2)
    local.ours(default, [rows[0][:1]])
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    seconds = statistics.median(local.ours(default, rows)[0] for _ in range(local.REPEATS))
    used = resource.getrusage(resource.RUSAGE_SELF)
    faults = (used.ru_minflt - before) // local.REPEATS
    print(f"| {without} | {seconds:.2f} | {faults:,} | {used.ru_maxrss // 1024:,} |")


def main():
    print("| Turned off | Seconds | Page faults | Peak MB |\n|---|---|---|---|", flush=True)
    for without in VARIANTS:
        command = [sys.executable, "-m", "benchmarks.allocator", without]
        subprocess.run(command, cwd=local.ROOT, env=os.environ, check=True)


if __name__ == "__main__":
    measure(sys.argv[1]) if sys.argv[1:] else main()
