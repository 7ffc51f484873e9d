"""The other harnesses, in an environment of their own: `python -m benchmarks.peers`."""

import subprocess
import sys
import venv
from pathlib import Path

from filelock import FileLock

LOCK = Path(__file__).with_name("peers.lock")
FOLDER = LOCK.absolute().parent.parent / ".venv-peers"
LIBRARIES = {"oxonfair": "0.3"}
"""Peers that run in our own process, on our own NumPy and scikit-learn."""


def ensure() -> Path:
    """Install the peers unless the lock is already installed, and return their `bin` folder."""
    programs, installed = FOLDER / "bin", FOLDER / "installed.lock"
    FOLDER.mkdir(exist_ok=True)
    with FileLock(FOLDER / "installing"):
        if not installed.exists() or installed.read_bytes() != LOCK.read_bytes():
            print(f"Installing the peers into {FOLDER.name}, once.", file=sys.stderr)
            venv.create(FOLDER, with_pip=True, symlinks=True)
            subprocess.run(
                [programs / "python", "-m", "pip", "install", "--quiet", "-r", LOCK], check=True
            )
            installed.write_bytes(LOCK.read_bytes())
    return programs


def importable(name: str) -> None:
    """Install one of `LIBRARIES` unless it is there, and put it on the path."""
    pinned = f"{name}=={LIBRARIES[name]}"
    if not (target := FOLDER / pinned).exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
        subprocess.run([*pip, str(target), pinned], check=True)
    sys.path.append(str(target))


if __name__ == "__main__":
    print(ensure())
