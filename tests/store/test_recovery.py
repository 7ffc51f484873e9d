import random
import shutil
from pathlib import Path

import numpy as np
import pytest

from fairicl.messages import Reply
from fairicl.store import StoreError, open_store
from fairicl.store.recovery import PAGE_SIZE, intact_records
from fairicl.store.schema import REPLIES, decode_reply
from tests.engine.fakes import Hosted, Local, Recorder, Server, grid, keys_of, run

# Some are longer than a page.
SAVED = {f"k{n}": Reply(f"reply {n} " * (2000 if n % 50 == 0 else 5), "m") for n in range(400)}


def fill(path):
    store = open_store(str(path))
    store.save_replies(Hosted(), SAVED)
    store.save_neighbours({"row": (1, 2)})
    store.save_vectors("embedder", {"text": np.arange(1536)})
    return store


@pytest.fixture
def path(tmp_path):
    fill(tmp_path / "answers.sqlite").close()
    return tmp_path / "answers.sqlite"


def overwrite(path, at, data):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(data)


def set_aside(path):
    return [p for p in path.parent.glob("*.damaged-*") if not p.name.endswith(("-wal", "-shm"))]


def read_all(path):
    progress = Recorder()
    with open_store(str(path), progress) as store:
        found = store.replies(SAVED)
    assert all(SAVED[key] == reply for key, reply in found.items())
    return found, progress.warnings


def test_a_lost_header_loses_no_record(path):
    overwrite(path, 0, b"x" * PAGE_SIZE)
    damaged = path.read_bytes()
    found, [warning] = read_all(path)
    [kept] = set_aside(path)
    assert found == SAVED
    assert kept.read_bytes() == damaged
    assert str(kept) in warning and "400 answers" in warning
    with open_store(str(path)) as store:
        assert store.neighbours(["row"]) == {"row": (1, 2)}
        assert np.array_equal(store.vectors(["text"])["text"], np.arange(1536))
    assert read_all(path) == (SAVED, [])


def test_a_file_cut_short_keeps_what_it_has(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 77])
    found, warnings = read_all(path)
    assert 50 < len(found) < 400
    assert len(warnings) == len(set_aside(path)) == 1


def test_a_changed_answer_is_never_served(path):
    overwrite(path, path.read_bytes().rindex(b"reply 123 "), b"reply 321 ")
    found, warnings = read_all(path)
    assert SAVED.keys() - found.keys() == {"k123"}
    assert len(warnings) == 1


def test_a_plan_asks_again_for_just_the_damaged_answer(tmp_path):
    path, works = tmp_path / "answers.sqlite", grid(Hosted(), 200)
    with open_store(path) as store:
        run(works, store)
    path.write_bytes(path.read_bytes().replace(b"row 123 rule", b"row 321 rule"))
    with open_store(path) as store:
        assert run(works, store).answered == {works[0].keys[123]}


def test_garbage_gives_an_empty_store(path):
    path.write_bytes(random.Random(0).randbytes(50_000))
    assert read_all(path)[0] == {}
    assert len(set_aside(path)) == 1


def test_answers_still_in_the_log_are_rescued(tmp_path):
    with fill(tmp_path / "live.sqlite"):
        shutil.copy(tmp_path / "live.sqlite-wal", tmp_path / "answers.sqlite.rescuing-wal")
    # As a rescue that was killed leaves things.
    (tmp_path / "answers.sqlite.rescuing").write_bytes(b"x" * PAGE_SIZE)
    assert read_all(tmp_path / "answers.sqlite")[0] == SAVED
    assert len(set_aside(tmp_path / "answers.sqlite")) == 1


def test_another_user_of_the_store_follows_a_rescue(path):
    overwrite(path, path.read_bytes().rindex(b"reply 123 "), b"reply 321 ")
    with open_store(str(path)) as bystander:
        bystander.save_replies(Hosted(), {"before": Reply("", "m")})
        read_all(path)
        bystander.save_replies(Hosted(), {"after": Reply("", "m")})
    with open_store(str(path)) as store:
        assert store.stored(["before", "after", "k1"]) == {"before", "after", "k1"}
    assert len(set_aside(path)) == 1


@pytest.mark.parametrize("seed", range(12))
def test_random_damage_gives_true_answers_or_none(path, seed):
    chance = random.Random(seed)
    for _ in range(chance.choice([1, 5, 30])):
        page = chance.randrange(path.stat().st_size // PAGE_SIZE)
        at = page * PAGE_SIZE + chance.choice([0, 8, chance.randrange(PAGE_SIZE)])
        overwrite(path, at, chance.randbytes(chance.choice([1, 16, 300])))
    for table, records in intact_records(path, Path("absent")):
        assert table is not REPLIES or all(decode_reply(r.body) == SAVED[r.key] for r in records)
    found, _ = read_all(path)
    assert len(found) > 200
    with open_store(str(path)) as store:
        store.save_replies(Hosted(), SAVED)
        assert store.replies(SAVED) == SAVED


@pytest.mark.parametrize("local", [False, True])
def test_a_full_disk_stops_the_calls(store, local):
    server = Server()
    works = grid(Local() if local else Hosted(server=server, concurrency=4), 600)
    store.database.run(lambda c: c.exec_driver_sql("PRAGMA max_page_count=35").close())
    with pytest.raises(StoreError, match="disk is full"):
        run(works, store)
    kept = store.stored(keys_of(works))
    assert 0 < len(kept) < 600
    assert server.calls.total() <= len(kept) + 4
    assert len(run(works, open_store()).answered) == 600 - len(kept)
