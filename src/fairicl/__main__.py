"""Runs the command line as `python -m fairicl`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # Python puts the working folder first, where a user's file would hide an installed library.
    if sys.path[:1] == [str(Path.cwd())]:
        sys.path[:] = [*sys.path[1:], ""]

    from fairicl.cli.main import program

    program()
