"""The fixtures of the folder above, on the files of release f691bca."""

import tarfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release-f691bca")
    with tarfile.open(Path(__file__).with_name("stored.tar.xz")) as archive:
        archive.extractall(folder / "project", filter="data")
    return folder


@pytest.fixture(autouse=True)
def trusted(isolated, monkeypatch):
    """The user trusts these saved classifiers, and one of them imports from the working folder."""
    monkeypatch.setenv("FAIRICL_TRUST", "1")
