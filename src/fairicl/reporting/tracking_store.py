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

from fairicl.locations import set_mlflow_defaults, tracking_uri, without_passwords
from fairicl.reporting.tracking_paths import artifact_locations, relocate

PROCESS_TAG = "fairicl.process"
"""The tag that names the process which is logging a run."""
_LONGEST_LOGGING_MS = 3_600_000
_WARM_UP_DELAY_SECONDS = 2.0


def is_on_disk(uri: str) -> bool:
    """Return whether a tracking URI or an artifact location names this machine's own disk.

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
    return [without_passwords(place) for place in places if not is_on_disk(place)]


def open_client(experiments: Collection[str] = (), *, create: bool = True) -> Any:
    """Import MLflow and return a client for the tracking store.

    If the working folder was moved or copied, its store is pointed at its own `mlruns/` again.

    Args:
        experiments: The names of the experiments that are about to be logged to.
        create: Whether to create a SQLite store that does not exist. If not, None is returned.
    """
    set_mlflow_defaults()
    from mlflow import MlflowClient

    uri = tracking_uri()
    database = Path(uri.removeprefix("sqlite:///")).absolute()
    if uri.startswith("sqlite:///") and not database.exists():
        if not create:
            return None
        _create_database(database)
    # Prompts are registered beside their runs, so that nothing goes to a second place.
    client = MlflowClient(uri, registry_uri=uri)
    # A database elsewhere may serve several projects, each with its own artifacts.
    if uri.startswith("sqlite:///") and database.resolve() == Path("mlflow.db").resolve():
        relocate(database, Path("mlruns").absolute(), experiments)
    return client


@contextmanager
def warming_up() -> Iterator[None]:
    """Load MLflow in a thread while the block waits for a provider.

    The thread starts after a delay, so that the provider's own client can load first.
    """

    def load() -> None:
        # Any fault comes up again when the runs are logged.
        with suppress(Exception):
            open_client(create=False)
            import_module("mlflow.pyfunc")

    timer = threading.Timer(_WARM_UP_DELAY_SECONDS, load)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


def _create_database(database: Path) -> None:
    """Create MLflow's SQLite database under a lock and a temporary name, and then rename it.

    MLflow cannot share its first migration between processes, or resume it after an interruption.
    """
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
    """Make MLflow close each connection after use, for the clients that the block creates.

    A client cannot be closed, and SQLite forbids renaming a database that is open.
    """
    name = "MLFLOW_SQLALCHEMYSTORE_POOLCLASS"
    before = os.environ.get(name)
    os.environ[name] = "NullPool"
    try:
        yield
    finally:
        del os.environ[name]
        if before is not None:
            os.environ[name] = before


def open_experiment(client: Any, name: str) -> Any:
    """Return the experiment with this name, creating it if it is new."""
    from mlflow.exceptions import MlflowException

    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        try:
            return client.get_experiment(client.create_experiment(name))
        except MlflowException:
            # Another process may have just made it.
            if (experiment := client.get_experiment_by_name(name)) is None:
                raise
    if experiment.lifecycle_stage == "deleted":
        raise MlflowException(
            f"the experiment {name!r} was deleted; restore it, or set mlflow_experiment=NAME"
        )
    return experiment


def process_tag_value() -> str:
    """Return this machine's name, this process's id and the time in milliseconds."""
    return f"{socket.gethostname()} {os.getpid()} {int(time.time() * 1000)}"


def close_abandoned(client: Any, experiment: str) -> None:
    """Mark as killed each run that a process of fairicl's left open when it died."""
    import psutil

    for run in client.search_runs([experiment], "attributes.status = 'RUNNING'"):
        if tag := run.data.tags.get(PROCESS_TAG):
            host, pid, since = tag.rsplit(" ", 2)
            is_dead = host == socket.gethostname() and not psutil.pid_exists(int(pid))
            # A run is open only while it is being logged, so one from elsewhere cannot be old.
            if is_dead or time.time() * 1000 - int(since) > _LONGEST_LOGGING_MS:
                client.set_terminated(run.info.run_id, "KILLED")
