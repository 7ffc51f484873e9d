"""The folders that outlive a run."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_dir() -> Path:
    """Answers, embeddings and indexes."""
    return _folder("FAIRICL_CACHE_DIR", standard_cache_dir())


def standard_cache_dir() -> Path:
    """The cache folder of a user who has named none."""
    return user_cache_path("fairicl")


def data_dir() -> Path:
    """Data files, as `adult/adult.data`."""
    return _folder("FAIRICL_DATA_DIR", user_cache_path("fairicl") / "data")


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()
