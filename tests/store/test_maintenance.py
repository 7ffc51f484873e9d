import gzip
import io
import time
from dataclasses import astuple

import pytest
from rich.console import Console

from fairicl.cli.store import main
from fairicl.errors import UsageError
from fairicl.store import contents, copy, export_answers, import_answers, open_store, prune
from fairicl.store.schema import RECORD_TABLES
from tests.engine.fakes import Hosted, Local, Recorder, grid, keys_of, run
from tests.store.test_store import AWKWARD

HOSTED, LOCAL = grid(Hosted(), 30), grid(Local(), 10)


def fill(store):
    run(HOSTED + LOCAL, store)
    store.save_replies(Hosted(), {"awkward": AWKWARD})
    store.save_neighbours({"a": (1, 2), "b": (3,)})
    store.save_vectors("embedder", {"text": [1.0] * 8})
    return store


def counts(store):
    return {(holding.kind, holding.model_id): holding.count for holding in contents(store)}


def command(*argv, progress=None):
    console = Console(file=io.StringIO(), width=100)
    assert main(list(map(str, argv)), console, progress or Recorder()) == 0
    return console.file.getvalue()


def test_contents_by_model(any_store):
    hosted, local, vectors, neighbours = contents(fill(any_store))
    assert (hosted.name, hosted.model_id, hosted.count) == ("fake", "fake-1", 31)
    assert hosted.usd == pytest.approx(30 * 0.057 + 0.25)
    assert (local.count, local.usd, vectors.bytes, neighbours.count) == (10, None, 32, 2)
    assert any_store.database.size() > hosted.bytes > 3000


def test_pruning_by_model_age_and_kind(any_store, monkeypatch):
    now = time.time()
    with monkeypatch.context() as earlier:
        earlier.setattr(time, "time", lambda: now - 10 * 86400)
        run(grid(Hosted(), 5), any_store)
    before = counts(fill(any_store))
    for name in ("fake", "fake-1", Hosted().fingerprint[:8]):
        assert [holding.count for holding in prune(any_store, model=name)] == [31]
    assert prune(any_store, model="local", older_than_days=9, apply=True) == []
    assert counts(any_store) == before
    prune(any_store, older_than_days=9, apply=True)
    prune(any_store, model="local", apply=True)
    prune(any_store, embeddings=True, model="embedder", apply=True)
    assert counts(any_store) == {("answers", "fake-1"): 26, ("neighbours", ""): 2}
    with pytest.raises(UsageError, match="Did you mean 'fake'"):
        prune(any_store, model="fakr")
    with pytest.raises(UsageError, match="Say what to prune"):
        prune(any_store, apply=True)


def test_a_store_goes_to_postgresql_and_back(store, postgres_url, tmp_path):
    def records(of):
        return [[r for page in of.scan(table) for r in page] for table in RECORD_TABLES]

    fill(store).save_neighbours({f"row {n}": (n,) for n in range(1000)})
    with open_store(postgres_url) as server, open_store(str(tmp_path / "back.db")) as back:
        assert copy(store, server)["answers"] == 41
        assert not any(copy(store, server).values())
        copy(server, back)
        assert records(back) == records(store)


def test_an_export_is_the_same_bytes_from_any_store(store, any_store, tmp_path):
    keys, first, second = [*keys_of(HOSTED), "awkward"], tmp_path / "a.gz", tmp_path / "b.gz"
    assert astuple(export_answers(fill(store), first, [*keys, "absent"], ["a"])) == (31, 1)
    assert astuple(import_answers(any_store, first)) == (31, 1, 0, 0)
    assert astuple(import_answers(any_store, first)) == (0, 0, 31, 0)
    assert any_store.replies(keys) == store.replies(keys)
    export_answers(any_store, second)
    assert first.read_bytes() == second.read_bytes()


def changed(old, new):
    return lambda data: gzip.compress(new.join(gzip.decompress(data).rsplit(old, 1)))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "not a file of answers"),
        (lambda data: b"age,label\n", "not a file of answers"),
        (lambda data: gzip.compress(b"[1]\n"), "not a file of answers"),
        (lambda data: data[:-20], "damaged or cut short"),
        (lambda data: data[:400] + bytes(8) + data[408:], "damaged or cut short"),
        (changed(b'"version":2', b'"version":3'), "newer fairicl"),
        (changed(b'"date":"2', b'"date":"x'), "damaged"),
        (changed(b'"key":"awkward"', b'"key":"awkward:read:0"'), "damaged"),
        (changed(b'"finish":"stop"', b'"finish":7'), "damaged"),
        (changed(b'"usage":[53', b'"usage":["many"'), "damaged"),
        (changed(b"[1,2]", b'"1 2"'), "damaged"),
        (changed(b'"key":"a"', b'"key":"\\u0000"'), "damaged"),
    ],
)
def test_a_bad_file_adds_nothing(store, tmp_path, spoil, message):
    file = tmp_path / "answers.gz"
    export_answers(fill(store), file)
    file.write_bytes(spoil(file.read_bytes()))
    with open_store(str(tmp_path / "new.db")) as new:
        with pytest.raises(UsageError, match=message):
            import_answers(new, file)
        assert contents(new) == []


def test_the_commands(tmp_path):
    assert "Nothing is stored yet" in command("info")
    with open_store() as store:
        fill(store)
    shown = command("info")
    assert "fake-1 (fake)" in shown and "$1.96" in shown and store.location in shown

    file, other = tmp_path / "answers.gz", tmp_path / "other.db"
    assert "Wrote 10 answers" in command("export", file, "--model", "local")
    with open_store(str(other)) as second:
        second.save_neighbours({"a": (9,)})
    progress = Recorder()
    assert "Added 10 answers" in command("import", file, "--store", other, progress=progress)
    assert "other neighbours" in progress.warnings[0]
    assert "31 answers, 1 embeddings" in command("copy", other)
    assert "everything already" in command("copy", store.location, other)

    assert "would delete 31 answers" in command("prune", "--model", "fake")
    assert "Deleted 31 answers" in command("prune", "--model", "fake", "--yes")
    assert "Nothing matches" in command("prune", "--older-than", "30")
    assert "fake-1" not in command("info")


def test_mistakes_on_the_command_line(store, tmp_path):
    for argv, message in [
        (["info", "--store", tmp_path / "typo.db"], "no answer store"),
        (["import", tmp_path / "absent.gz"], "Cannot read"),
        (["export", store.location], "the store itself"),
        (["export", tmp_path], "Cannot write"),
        (["copy", store.location], "Both stores"),
    ]:
        with pytest.raises(UsageError, match=message):
            command(*argv)
    with pytest.raises(SystemExit, match="2"):
        command("prune", "--older-than", "-1")
    assert not (tmp_path / "typo.db").exists()
