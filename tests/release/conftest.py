import shutil
import socket
import tarfile

import pytest

from fairicl.cli.main import main
from tests.commands.conftest import empty_mlflow, skip_logging  # noqa: F401
from tests.release.support import HERE


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(HERE / "stored.tar.gz") as archive:
        archive.extractall(folder / "project", filter="data")
    return folder


@pytest.fixture(autouse=True)
def project(isolated, unpacked, monkeypatch):
    """A user's folder, with a fresh copy of the release's cache, no key and no network."""
    folder = unpacked / "project"
    if not (unpacked / "cache").exists():
        shutil.copytree(folder / "cache", unpacked / "cache")
    shutil.rmtree(folder / "cache")
    shutil.copytree(unpacked / "cache", folder / "cache")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("FAIRICL_CACHE_DIR", str(folder / "cache"))
    monkeypatch.setenv("FAIRICL_DATA_DIR", str(folder / "data"))
    monkeypatch.setenv("COLUMNS", "200")
    skip_logging(monkeypatch)

    def no_network(*args, **kwargs):
        pytest.fail(f"Nothing may be fetched or bought: {args}")

    monkeypatch.setattr(socket, "getaddrinfo", no_network)
    monkeypatch.setattr(socket.socket, "connect", no_network)
    return folder


@pytest.fixture
def command(capsys):
    """Runs a command that must succeed, and returns what it printed."""

    def run(line):
        try:
            code = main(line.split())
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        assert not code, f"{line}\n{out}{err}"
        return out

    return run
