"""Finds the folders that hold config files."""

import os
from pathlib import Path

from fairicl.errors import UsageError
from fairicl.locations import user_path


def config_folders(
    config_dir: str | Path | None = None, config_path: str | None = None
) -> list[Path]:
    """Return fairicl's own config folder, then those of `--config-dir` and `--config-path`.

    A file in a later folder wins over one of the same name in an earlier folder. Without
    `config_dir`, the folder in FAIRICL_CONFIG_DIR is used, if that is set.
    """
    package = Path(__file__).resolve().parents[1]
    # A wheel holds conf/ inside the package; a clone holds it at the top.
    folders = [package / "conf" if (package / "conf").is_dir() else package.parents[1] / "conf"]
    given = {
        "--config-dir": config_dir or os.getenv("FAIRICL_CONFIG_DIR"),
        "--config-path": config_path,
    }
    for flag, folder in given.items():
        if not folder:
            continue
        if not user_path(folder).is_dir():
            raise UsageError(f"The config folder {folder} does not exist. Check {flag}.")
        folders.append(user_path(folder).resolve())
    return folders


def options(group: str, folders: list[Path]) -> list[str]:
    """Return the sorted names of the options that the folders hold for a config group."""
    return sorted({file.stem for folder in folders for file in (folder / group).glob("*.yaml")})
