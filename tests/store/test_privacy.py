"""The files that hold replies are readable by their owner alone."""

import os
import stat

import pytest

from fairicl import locations
from fairicl.locations import cache_dir
from fairicl.messages import Reply
from fairicl.store import copy, export_answers, open_store
from tests.engine.fakes import Hosted


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def modes(folder):
    return {path.name: mode(path) for path in folder.iterdir() if path.is_file()}


def answered(store):
    store.save_replies(Hosted(), {"key": Reply("A made-up quote of a CV", "fake")})
    return store


def test_a_new_store_its_log_its_copy_and_its_export_are_private(tmp_path):
    folder = tmp_path / "named"
    folder.mkdir()
    with open_store(folder / "a.db") as store, open_store(folder / "b.db") as other:
        copy(answered(store), other)
        export_answers(store, folder / "all.gz")
        files = modes(folder)
    assert {"a.db", "a.db-wal", "a.db-shm", "b.db", "all.gz"} <= files.keys()
    assert set(files.values()) == {0o600}
    assert mode(folder) == 0o755


def test_a_damaged_store_and_its_replacement_are_private(tmp_path):
    path = tmp_path / "named" / "a.db"
    answered(open_store(path)).close()
    path.write_bytes(bytes(100) + path.read_bytes()[100:])
    path.chmod(0o644)
    with open_store(path) as store:
        assert store.stored(["key"]) == {"key"}
    assert any("damaged" in name for name in modes(path.parent))
    assert set(modes(path.parent).values()) == {0o600}


@pytest.mark.parametrize(("named", "folder_mode"), [(True, 0o755), (False, 0o700)])
def test_what_a_release_left_open_in_the_cache_is_closed(monkeypatch, tmp_path, named, folder_mode):
    monkeypatch.setenv("FAIRICL_CACHE_DIR", str(tmp_path / "named") if named else "")
    monkeypatch.setattr(locations, "user_cache_path", lambda name: tmp_path / "standard")
    answered(open_store()).close()
    folder = cache_dir()
    (folder / "indexes").mkdir()
    (folder / "answers.sqlite.damaged-1").touch()
    (folder / "answers.sqlite").chmod(0o644)
    folder.chmod(0o755)
    with open_store() as store:
        assert store.stored(["key"]) == {"key"}
        assert set(modes(folder).values()) == {0o600}
    assert (mode(folder), mode(folder / "indexes")) == (folder_mode, 0o700)


@pytest.mark.parametrize(("name", "chosen"), [("answers.sqlite", 0o660), ("team.sqlite", 0o640)])
def test_a_store_that_its_owner_has_shared_stays_shared(name, chosen):
    path = cache_dir() / name
    open_store(path).close()
    path.chmod(chosen)
    answered(open_store(path)).close()
    assert mode(path) == chosen
