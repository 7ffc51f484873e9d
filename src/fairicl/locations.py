"""Locates the paths that a user names, the cache, the downloaded data and MLflow's store."""

import os
import re
from pathlib import Path

from platformdirs import user_cache_path

_MLFLOW_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_UV_AUTO_DETECT": "false",
    # MLflow's own default waits four minutes for a server that is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
}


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


def tracking_uri() -> str:
    """Return MLFLOW_TRACKING_URI, or else the URI of `mlflow.db` in the working folder."""
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{Path('mlflow.db').absolute()}"


def registry_uri() -> str:
    """Return where prompts are read from: MLFLOW_REGISTRY_URI, or else the tracking store."""
    return os.environ.get("MLFLOW_REGISTRY_URI") or tracking_uri()


def set_mlflow_defaults() -> None:
    """Turn off MLflow's telemetry and its messages, unless the user set those variables.

    Call this before importing MLflow, which reads some of them only then.
    """
    for name, value in _MLFLOW_DEFAULTS.items():
        os.environ.setdefault(name, value)


def without_passwords(text: str) -> str:
    """Return the text with the `user:password@` and the query taken out of each URL in it."""
    text = re.sub(r"://[^/\s]*@", "://", text)
    return re.sub(r"(://[^\s?]*)\?\S*[^\s.,:]", r"\1", text)


def mlflow_fault(error: Exception) -> str:
    """Return a short clause that says why a call to MLflow failed, with no password in it."""
    cause = " ".join(str(error).split())
    if "Max retries exceeded" in cause:
        return "the server does not answer"
    return without_passwords(cause)[:300].rstrip(".")


def _from_environment(variable: str, default: Path) -> Path:
    """Return the absolute path in the variable, or `default` if the variable is unset or empty."""
    return user_path(os.environ.get(variable) or default).absolute()
