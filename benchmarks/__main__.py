"""`make bench` runs them all, and `make bench BENCH="hosted bill"` some."""

import subprocess
import sys

ALL = (
    "local",
    "generation",
    "generation_long",
    "hosted",
    "bill",
    "stored",
    "audit",
    "table",
    "long_texts",
    "documents",
    "coverage",
    "calibration",
    "swaps",
    "swap_stopping",
    "rankings",
    "stopping_paired",
    "change_gate",
    "explanations",
    "alternatives",
    "accuracy_gap",
    "instructions",
    "stopping",
)

if __name__ == "__main__":
    failed = False
    for name in sys.argv[1:] or ALL:
        print(f"\n== {name}", flush=True)
        failed |= bool(subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode)
    sys.exit(failed)
