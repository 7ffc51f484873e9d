"""Locates the paths that a user names, and the folders for the cache and the downloaded data."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def user_path(path: str | os.PathLike[str]) -> Path:
    """Return a path that a user gave, with a leading `~` replaced by the home folder.

    A name such as "~draft.csv", which starts with no user's home folder, is left as it is.
    `Path.expanduser` would raise an error for it.
    """
    return Path(os.path.expanduser(path))  # noqa: PTH111


def cache_dir() -> Path:
    """Return the folder for answers, embeddings and indexes. FAIRICL_CACHE_DIR can name it."""
    return _from_environment("FAIRICL_CACHE_DIR", default=standard_cache_dir())


def standard_cache_dir() -> Path:
    """Return the platform's usual cache folder for fairicl, whatever FAIRICL_CACHE_DIR says."""
    return user_cache_path("fairicl")


def data_dir() -> Path:
    """Return the folder for data files such as `adult/adult.data`. FAIRICL_DATA_DIR can name it."""
    return _from_environment("FAIRICL_DATA_DIR", default=standard_cache_dir() / "data")


def _from_environment(variable: str, default: Path) -> Path:
    """Return the absolute path in the variable, or `default` if the variable is unset or empty."""
    return user_path(os.environ.get(variable) or default).absolute()
