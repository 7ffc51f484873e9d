"""Only what fairicl provably wrote is replaced, and only by a complete set of new files."""

import errno
from pathlib import Path

import pytest

from fairicl.data import outputs
from fairicl.data.outputs import MANIFEST, Outputs
from fairicl.errors import UsageError

NAMES = ("a.csv", "b.csv", "page.html", "inner/c.json")


def write(folder, text, names=NAMES, inputs=()):
    with Outputs([folder / name for name in NAMES], "go elsewhere", inputs).replacing() as draft:
        for name in names:
            draft(folder / name).write_text(f"{text}\n")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_earlier_outputs_are_replaced_or_deleted_and_other_files_stay(tmp_path):
    write(tmp_path, "old")
    (tmp_path / "notes.txt").write_text("mine")
    write(tmp_path, "new", ["a.csv"])
    assert {path.name for path in tmp_path.iterdir()} == {"a.csv", "notes.txt", MANIFEST}
    assert (tmp_path / "a.csv").read_text() == "new\n"


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("rewritten", [NAMES, ()])
def test_an_edited_output_is_neither_replaced_nor_deleted(tmp_path, name, rewritten):
    write(tmp_path, "old")
    (tmp_path / name).write_text((tmp_path / name).read_text().replace("old", "odd"))
    before = contents(tmp_path)
    with pytest.raises(UsageError, match=f"{name}, which fairicl did not write.*go elsewhere"):
        write(tmp_path, "new", rewritten)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "put",
    [
        lambda path: path.write_text("mine"),
        lambda path: path.mkdir(),
        lambda path: path.symlink_to("a.csv"),
        lambda path: path.symlink_to("nowhere"),
    ],
)
def test_what_the_user_put_under_one_of_the_names_is_kept(tmp_path, put):
    write(tmp_path, "old", ["a.csv"])
    put(tmp_path / "b.csv")
    before = contents(tmp_path)
    with pytest.raises(UsageError, match=r"b\.csv"):
        write(tmp_path, "new")
    assert contents(tmp_path) == before


def test_an_input_is_kept_even_if_fairicl_wrote_it(tmp_path):
    write(tmp_path / "out", "old")
    (tmp_path / "link").symlink_to(tmp_path / "out")
    with pytest.raises(UsageError, match="which this command uses"):
        write(tmp_path / "out", "new", inputs=[tmp_path / "link" / "a.csv"])


def test_a_file_that_appears_while_the_drafts_are_written_is_kept(tmp_path):
    with (
        pytest.raises(UsageError),
        Outputs([tmp_path / "a.csv"], "go elsewhere").replacing() as draft,
    ):
        draft(tmp_path / "a.csv").write_text("new")
        (tmp_path / "a.csv").write_text("mine")
    assert contents(tmp_path) == {tmp_path / "a.csv": b"mine"}


def test_a_full_disk_changes_nothing(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write(tmp_path / "used", "old")
    before = contents(tmp_path)
    monkeypatch.setattr(outputs, "write_text", full)  # The manifest is the last thing written.
    for folder in ("used", "new"):
        with pytest.raises(OSError, match="No space"):
            write(tmp_path / folder, "new")
    assert contents(tmp_path) == before


def test_a_replacement_that_was_interrupted_can_be_repeated(tmp_path, monkeypatch):
    write(tmp_path, "old")
    replace = Path.replace

    def interrupted(draft, path):
        if path.name == "b.csv":
            raise KeyboardInterrupt
        return replace(draft, path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupted)
        write(tmp_path, "new")
    assert [(tmp_path / name).read_text() for name in NAMES[:2]] == ["new\n", "old\n"]
    write(tmp_path, "newer")
    assert (tmp_path / "b.csv").read_text() == "newer\n"


def test_a_page_needs_no_manifest_and_may_be_moved(tmp_path):
    write(tmp_path / "one", "old", ["page.html"])
    assert [path.name for path in (tmp_path / "one").iterdir()] == ["page.html"]
    (tmp_path / "one" / "page.html").rename(tmp_path / "page.html")
    write(tmp_path, "new", ["page.html"])
    assert (tmp_path / "page.html").read_text().startswith("new\n<!--")


def test_an_empty_file_is_filled_and_never_deleted(tmp_path):
    for name in NAMES[:2]:
        (tmp_path / name).touch()
    write(tmp_path, "new", ["a.csv"])
    assert [(tmp_path / name).read_text() for name in NAMES[:2]] == ["new\n", ""]


def test_a_newer_manifest_is_refused_and_not_altered(tmp_path):
    (tmp_path / MANIFEST).write_text('{"format": 2}')
    with pytest.raises(UsageError, match="newer fairicl"):
        write(tmp_path, "new")
    assert contents(tmp_path) == {tmp_path / MANIFEST: b'{"format": 2}'}
