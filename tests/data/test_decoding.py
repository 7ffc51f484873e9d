import os

import pytest

from fairicl.config.environment import load_keys
from fairicl.data.decoding import decode_text
from fairicl.errors import UsageError
from fairicl.prompts.file import read_prompt

TEXT = "Décide: {cv}\r\nRéponds par oui ou non.\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_unicode_is_no_guess_and_keeps_its_line_ends(encoding):
    assert decode_text(TEXT.encode(encoding)) == (TEXT, encoding, False)


def test_windows_1252_is_a_guess_unless_it_is_stated():
    assert decode_text(TEXT.encode("cp1252")) == (TEXT, "cp1252", True)
    assert decode_text(TEXT.encode("cp1252"), "windows-1252") == (TEXT, "cp1252", False)


def test_a_byte_beyond_ascii_counts_wherever_it_is():
    assert decode_text(b"a,b\n" * 100_000 + b"caf\xe9\n").is_guess


def test_ascii_is_no_guess_even_with_colour_codes():
    assert not decode_text(b"\x1b[1mname\x1b[0m\n" + b"Ann Lee\n" * 50).is_guess


@pytest.mark.parametrize(("data", "encoding"), [(bytes(range(256)), None), (b"caf\xe9!", "utf-8")])
def test_bytes_that_are_no_text_are_refused(data, encoding):
    with pytest.raises(UnicodeError):
        decode_text(data, encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_prompt_and_a_dotenv_may_be_in_any_unicode(tmp_path, monkeypatch, encoding):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {})
    (tmp_path / "prompt.txt").write_bytes(TEXT.encode(encoding))
    (tmp_path / ".env").write_bytes("MADE_UP_KEY=clé\r\nOTHER=1\r\n".encode(encoding))
    assert read_prompt("prompt.txt") == (("user", TEXT),)
    load_keys()
    assert os.environ["MADE_UP_KEY"] == "clé"


def test_a_dotenv_is_never_read_by_a_guess(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_bytes("MADE_UP_KEY=clé\n".encode("cp1252"))
    with pytest.raises(UsageError, match="Save it as UTF-8"):
        load_keys()
