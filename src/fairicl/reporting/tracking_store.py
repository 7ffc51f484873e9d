"""Opens MLflow's tracking store, and closes the runs that dead processes left open."""

import os
import re
import socket
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from filelock import FileLock

from fairicl.reporting.tracking_paths import artifact_locations, relocate

OWNER = "fairicl.process"
_LONGEST_LOGGING_MS = 3_600_000
_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_UV_AUTO_DETECT": "false",
    # MLflow's own default waits four minutes for a server that is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
}


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{Path('mlflow.db').absolute()}"


def is_on_disk(uri: str) -> bool:
    """Whether a tracking URI or an artifact location names this machine's own disk.

    A server never does, even on localhost: it may be a tunnel, or keep its files elsewhere.
    """
    if uri.startswith(("sqlite:", "sqlite+")):
        return True
    if uri.startswith("file:"):
        return re.match(r"file:(/[^/]|///[^/]|//localhost/)", uri) is not None
    # MLflow takes a few bare words, such as "databricks", for services.
    return Path(uri).is_absolute() and not uri.startswith(("//", "\\\\"))


def remote_places(experiment: str) -> list[str]:
    """Return where an experiment's runs go, other than to this machine's disk.

    This contacts no server, so it cannot name a bucket that a server keeps its artifacts in.
    """
    uri = tracking_uri()
    places = [uri]
    if uri.startswith("sqlite:///"):
        places += artifact_locations(Path(uri.removeprefix("sqlite:///")), experiment)
    # A database's URL may have its password in the query.
    return [without_passwords(one).partition("?")[0] for one in places if not is_on_disk(one)]


def without_passwords(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://", text)


def open_client(experiments: Collection[str] = (), *, create: bool = True) -> Any:
    """`experiments` are those about to be logged to."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    from mlflow import MlflowClient

    uri = tracking_uri()
    database = Path(uri.removeprefix("sqlite:///")).absolute()
    if uri.startswith("sqlite:///") and not database.exists():
        if not create:
            return None
        _create(database)
    client = MlflowClient(uri)
    # A database elsewhere may serve several projects, each with its own artifacts.
    if uri.startswith("sqlite:///") and database.resolve() == Path("mlflow.db").resolve():
        relocate(database, Path("mlruns").absolute(), experiments)
    return client


@contextmanager
def warming_up() -> Iterator[None]:
    """Load MLflow while a provider is being waited for, once its own client has loaded."""

    def load() -> None:
        # Any fault comes up again when the runs are logged.
        with suppress(Exception):
            open_client(create=False)
            import_module("mlflow.pyfunc")

    timer = threading.Timer(2.0, load)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


def _create(database: Path) -> None:
    """Under a lock and a temporary name: MLflow cannot share or resume its first migration."""
    from mlflow import MlflowClient

    database.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{database}.lock"):
        if database.exists():
            return
        for abandoned in database.parent.glob(f"{database.name}.*.new*"):
            abandoned.unlink()
        draft = Path(f"{database}.{time.time_ns()}.new")
        with _no_idle_connections():
            MlflowClient(f"sqlite:///{draft}").search_experiments()
        draft.rename(database)


@contextmanager
def _no_idle_connections() -> Iterator[None]:
    """A client cannot be closed, and SQLite forbids renaming a database that is open."""
    name = "MLFLOW_SQLALCHEMYSTORE_POOLCLASS"
    before, os.environ[name] = os.environ.get(name), "NullPool"
    try:
        yield
    finally:
        del os.environ[name]
        if before is not None:
            os.environ[name] = before


def experiment_id(client: Any, name: str) -> str:
    from mlflow.exceptions import MlflowException

    found = client.get_experiment_by_name(name)
    if found is None:
        try:
            return str(client.create_experiment(name))
        except MlflowException:
            # Another process may have just made it.
            if (found := client.get_experiment_by_name(name)) is None:
                raise
    if found.lifecycle_stage == "deleted":
        raise MlflowException(
            f"the experiment {name!r} was deleted; restore it, or set mlflow_experiment=NAME"
        )
    return str(found.experiment_id)


def owner() -> str:
    return f"{socket.gethostname()} {os.getpid()} {int(time.time() * 1000)}"


def close_abandoned(client: Any, experiment: str) -> None:
    import psutil

    for run in client.search_runs([experiment], "attributes.status = 'RUNNING'"):
        if tag := run.data.tags.get(OWNER):
            host, pid, since = tag.rsplit(" ", 2)
            dead = host == socket.gethostname() and not psutil.pid_exists(int(pid))
            # A run is open only while it is being logged, so one from elsewhere cannot be old.
            if dead or time.time() * 1000 - int(since) > _LONGEST_LOGGING_MS:
                client.set_terminated(run.info.run_id, "KILLED")
