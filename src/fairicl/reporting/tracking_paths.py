"""Reads and corrects the artifact locations in MLflow's SQLite database.

MLflow records absolute paths, and has no call to change them after a folder is moved or copied.
This is the only file that knows MLflow's tables. tests/commands/test_moved_project.py and
test_destinations.py check it against the MLflow that is installed.
"""

import re
import sqlite3
from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path

_DEFAULT_LOCATION = re.compile(r"(?P<root>(?:file:|/).*/mlruns)/(?P<rest>\d+(?:/.*)?)", re.DOTALL)
"""Matches a location that MLflow made by default. Any other is the user's choice, and is kept."""
_LOCATION_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def relocate(database: Path, root: Path, experiments: Collection[str]) -> None:
    """Point the database at `root` for each run and model whose files are now under `root`.

    The named `experiments` will also write their new files there, and so will the experiments that
    shared a root with them. No file is touched: a run whose files were left behind still opens
    from where they are.
    """
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        old_roots = {
            match["root"]
            for name, old in connection.execute("SELECT name, artifact_location FROM experiments")
            if name in experiments and (match := _DEFAULT_LOCATION.fullmatch(old or ""))
        }
        for table, column in _LOCATION_COLUMNS:
            for row, old in connection.execute(f"SELECT rowid, {column} FROM {table}").fetchall():
                if not (match := _DEFAULT_LOCATION.fullmatch(old or "")):
                    continue
                new = root / match["rest"]
                writes_here = table == "experiments" and match["root"] in old_roots
                if old != new.as_posix() and (writes_here or new.exists()):
                    connection.execute(
                        f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (new.as_posix(), row)
                    )


def artifact_locations(database: Path, experiment: str) -> list[str]:
    """Return where an experiment keeps its files, or nothing if it does not exist yet.

    A run's header needs this before anything is spent, and MLflow takes seconds to import.
    """
    query = "SELECT artifact_location FROM experiments WHERE name = ?"
    read_only = f"{database.absolute().as_uri()}?mode=ro"
    # A database that cannot be read is reported when the run is logged.
    with suppress(sqlite3.Error), closing(sqlite3.connect(read_only, uri=True)) as connection:
        return [location for (location,) in connection.execute(query, [experiment]) if location]
    return []
