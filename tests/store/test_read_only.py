import shutil

import pytest
from sqlalchemy import make_url

from fairicl.errors import FairiclError
from fairicl.messages import Reply
from fairicl.store import StoreError, contents, open_store
from tests.engine.fakes import Hosted
from tests.permissions import read_only

MODEL = Hosted(name="fake", id="fake")
REPLIES = {f"key {n}": Reply(f"reply {n}", "fake") for n in range(50)}


def fill(store):
    store.save_replies(MODEL, REPLIES)
    store.save_neighbours({"old": [1]})


def check_replay(url):
    with open_store(url, must_write=False) as store, store.lock("embed"):
        assert store.replies([*REPLIES, "absent"]) == REPLIES
        assert store.save_neighbours({"old": [2], "new": [3]}) == {"old": (1,), "new": (3,)}
        store.save_vectors("embedder", {"row": [0.5]})
        assert store.stored_vectors(["row", "other"]) == {"row"}
        assert store.vectors(["row"])["row"].tolist() == [0.5]
        assert contents(store)[0].count == len(REPLIES)
        with pytest.raises(StoreError, match="read-only"):
            store.save_replies(MODEL, {"paid": Reply("would be lost", "fake")})


@pytest.mark.parametrize("log", [(), ("-wal",), ("-wal", "-shm")], ids=str)
@pytest.mark.parametrize("whole_folder", [True, False])
def test_a_read_only_store_is_read_whole_and_left_alone(tmp_path, log, whole_folder):
    source, folder = tmp_path / "a.sqlite", tmp_path / "50% of ours #1?"
    folder.mkdir()
    with open_store(source) as store:
        fill(store)
        if not log:
            store.close()
        # Copied while open, the answers are in the log alone, as a killed run leaves them.
        files = [folder / f"a.sqlite{ending}" for ending in ("", *log)]
        for file in files:
            shutil.copy(tmp_path / file.name, file)
    assert (b"reply 7" in files[0].read_bytes()) == (not log)
    with read_only(*([folder] if whole_folder else files)):
        check_replay(files[0])
    assert set(folder.iterdir()) == set(files)


def test_a_run_that_would_buy_is_told_of_offline(tmp_path):
    with open_store(tmp_path / "a.sqlite") as store:
        fill(store)
    with read_only(tmp_path), pytest.raises(FairiclError, match="add offline=true"):
        open_store(tmp_path / "a.sqlite")


def test_a_damaged_read_only_store_is_recovered_from_a_copy(tmp_path):
    file = tmp_path / "theirs" / "a.sqlite"
    with open_store(file) as store:
        fill(store)
    file.write_bytes(b"\0" * 100 + file.read_bytes()[100:])
    with read_only(file.parent), pytest.raises(StoreError, match=r"damaged.*Copy it"):
        open_store(file, must_write=False)
    with open_store(shutil.copy(file, tmp_path), must_write=False) as store:
        assert store.replies(REPLIES) == REPLIES


def test_a_writable_store_keeps_what_an_offline_run_works_out(url):
    with open_store(url, must_write=False) as store:
        store.save_neighbours({"new": [3]})
    with open_store(url) as store:
        assert store.neighbours(["new"]) == {"new": (3,)}


@pytest.mark.parametrize("option", ["role=pg_read_all_data", "default_transaction_read_only=on"])
def test_postgresql_that_takes_no_writes(postgres_url, option):
    with open_store(postgres_url) as store:
        fill(store)
    url = make_url(postgres_url)
    reader = url.update_query_dict({"options": f"{url.query['options']} -c{option}"})
    check_replay(reader.render_as_string(hide_password=False))
