import math
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import make_url, update

from fairicl.errors import UsageError
from fairicl.locations import cache_dir
from fairicl.messages import Reply, Token, Usage
from fairicl.store import open_store
from fairicl.store.schema import META, REPLIES, decode_reply, encode_reply, make_record
from tests.engine.fakes import Hosted

AWKWARD = Reply(
    "a\x00b \ud800 é '); DROP TABLE fairicl_replies; --",
    "served\x00",
    "refusal",
    Usage(9, 4, 2, 1),
    (Token("\udcff", {"\x00": -math.inf, "b": -0.1}),),
    (-math.inf, 1e-300),
    0.25,
    {"reason": ["\x00", None]},
)


def test_an_awkward_reply_comes_back_whole(url):
    with open_store(url) as store:
        store.save_replies(Hosted(), {"k": AWKWARD})
    with open_store(url) as store:
        assert store.replies(["k", "other"]) == {"k": AWKWARD}
        assert store.stored(iter(["k", "other"])) == {"k"}


@given(st.text(), st.dictionaries(st.text(), st.floats(allow_nan=False)))
def test_any_text_and_logprobs_survive(text, top):
    reply = Reply(text, text, tokens=(Token(text, top),))
    assert decode_reply(encode_reply(reply)) == reply


def test_format_one_stays_readable():
    body = (
        b'{"text":"yes","served_model":"m","finish":"stop","usage":[4,3,2,1],"tokens":'
        b'[["yes",{"no":-Infinity}]],"label_logits":null,"cost_usd":0.5,"details":{}}'
    )
    tokens = (Token("yes", {"no": -math.inf}),)
    assert decode_reply(body) == Reply("yes", "m", "stop", Usage(4, 3, 2, 1), tokens, None, 0.5)
    assert make_record(REPLIES, "k", "m", 0, body).checksum == 282467346


def test_the_first_writer_wins(any_store):
    any_store.save_replies(Hosted(), {"k": Reply("first", "m")})
    any_store.save_replies(Hosted(), {"k": Reply("second", "m")})
    assert any_store.replies(["k"])["k"].text == "first"
    assert any_store.save_neighbours({"a": np.array([3, 1])}) == {"a": (3, 1)}
    assert any_store.save_neighbours({"a": (9,), "b": ()}) == {"a": (3, 1), "b": ()}


def test_more_keys_than_one_query_takes(any_store):
    vectors = {f"k{n}": np.full(3, n, np.float32) for n in range(2000)}
    any_store.save_vectors("embedder", vectors)
    assert any_store.stored_vectors([*vectors, "other"]) == set(vectors)
    found = any_store.vectors(vectors)
    assert all(np.array_equal(found[key], vector) for key, vector in vectors.items())


def test_threads_share_a_store(any_store):
    def save(n):
        any_store.save_replies(Hosted(), {f"k{n}": Reply(str(n), "m")})
        return any_store.replies([f"k{n}"])[f"k{n}"].text

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(save, range(64))) == [str(n) for n in range(64)]


def test_a_lock_excludes_only_its_own_name(url):
    entered = threading.Event()
    with open_store(url) as one, open_store(url) as two:

        def enter():
            with two.lock("index"):
                entered.set()

        waiter = threading.Thread(target=enter)
        with one.lock("index"):
            waiter.start()
            with two.try_lock("index") as same, two.try_lock("other") as other:
                assert (same, other) == (False, True)
            assert not entered.is_set()
        waiter.join()
    assert entered.is_set()


def test_a_newer_store_is_refused_and_not_altered(url):
    with open_store(url) as store:
        store.database.run(lambda c: c.execute(update(META).values(value="2")).close())
    before = Path(url).read_bytes() if "://" not in url else None
    for _ in range(2):
        with pytest.raises(UsageError, match=r"newer fairicl \(format 2"):
            open_store(url)
    assert before is None or Path(url).read_bytes() == before


def test_where_the_store_is(tmp_path, monkeypatch):
    assert open_store().location == str(cache_dir() / "answers.sqlite")
    monkeypatch.setenv("FAIRICL_STORE", str(tmp_path / "from variable?.db"))
    assert open_store().location == str(tmp_path / "from variable?.db")
    assert (tmp_path / "from variable?.db").exists()
    assert open_store(f"sqlite:///{tmp_path}/new/a.db").location == str(tmp_path / "new/a.db")


def test_what_is_not_a_store_is_left_alone(tmp_path):
    table = tmp_path / "people.csv"
    table.write_text("age,label\n" * 50)
    with pytest.raises(UsageError, match="is not an answer store"):
        open_store(str(table))
    with pytest.raises(UsageError, match="is a folder"):
        open_store(str(tmp_path))
    with pytest.raises(UsageError, match="cannot be used"):
        open_store(str(table / "answers.sqlite"))
    assert [path.name for path in tmp_path.iterdir()] == ["people.csv"]


@pytest.mark.parametrize(
    "bad",
    [
        "mysql://user:hunter2@127.0.0.1/db",
        "postgresql://user:hunter2@127.0.0.1:port/db",
        "postgresql://user:x@hunter2@127.0.0.1/db",
        "postgresql:/user:hunter2@127.0.0.1/db",
        "sqlite://",
    ],
)
def test_a_bad_url_is_not_repeated(bad, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError) as raised:
        open_store(bad)
    assert "hunter2" not in str(raised.value)
    assert not list(tmp_path.iterdir())


def test_a_password_is_never_shown(postgres_url, monkeypatch):
    url = make_url(postgres_url)
    if not url.password:
        pytest.skip("This server takes no password.")
    with open_store(postgres_url) as store:
        assert url.password not in store.location
    with pytest.raises(UsageError, match="FAIRICL_STORE_PASSWORD") as raised:
        open_store(postgres_url.replace(url.password, "hunter2"))
    assert "hunter2" not in str(raised.value)
    with open_store(f"{store.location}&password={url.password}") as in_query:
        assert in_query.location == store.location
    monkeypatch.setenv("FAIRICL_STORE_PASSWORD", url.password)
    with open_store(store.location) as from_variable:
        assert from_variable.stored(["k"]) == set()


def test_a_dropped_connection_is_made_again(postgres_url):
    with open_store(postgres_url) as store, open_store(postgres_url) as other:
        pid = store.database.run(lambda c: c.exec_driver_sql("SELECT pg_backend_pid()").scalar())
        end = f"SELECT pg_terminate_backend({pid}, 5000)"
        assert other.database.run(lambda c: c.exec_driver_sql(end).scalar())
        store.save_replies(Hosted(), {"k": AWKWARD})
        assert other.stored(["k"]) == {"k"}
