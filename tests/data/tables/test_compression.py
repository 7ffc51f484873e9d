import gzip
import io
import zipfile

import pytest

from fairicl.data.tables import compression
from fairicl.errors import UsageError
from tests.data.tables.support import CLEAN, as_text, assert_clean
from tests.data.tables.test_typed_files import SAVED

CSV = as_text(CLEAN).encode()
CLUTTER = {"loans/": b"", "__MACOSX/loans/._loans.csv": b"\0\5", "loans/.DS_Store": b"\0"}


def zipped(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def with_password(data):
    flags = data.index(b"PK\x01\x02") + 8
    return data[:flags] + b"\1" + data[flags + 1 :]


@pytest.mark.parametrize("form", ["csv", "xlsx", "parquet", "json lines"])
def test_a_packed_table_is_read_like_the_plain_one(read, form):
    content = SAVED.get(form, CSV)
    assert_clean(read(gzip.compress(content), "loans.gz"))
    assert_clean(read(zipped({**CLUTTER, "loans/loans": content}), "loans.zip"))


def test_gzip_files_that_were_joined(read):
    assert_clean(read(gzip.compress(CSV[:90]) + gzip.compress(CSV[90:])))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped({"a.csv": CSV, "b.csv": CSV}), r"holds 2 files \('a.csv', 'b.csv'\)\. Unpack"),
        (zipped(CLUTTER), "holds 0 files"),
        (zipped({"a.zip": zipped({"a.csv": CSV})}), "inside another"),
        (zipped({"a.csv": CSV})[:-30], "damaged or cut short"),
        (with_password(zipped({"a.csv": CSV})), "password"),
        (gzip.compress(CSV)[:-9], "damaged or cut short"),
        (gzip.compress(b""), "file is empty"),
        (gzip.compress(bytes(3_000_000)), "unpacks to over 1 MB, and the limit is 1 MB"),
        (zipped({"a.csv": bytes(3_000_000)}), "unpacks to 3 MB, and the limit is 1 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_archives_are_named_as_such(read, monkeypatch, content, message):
    monkeypatch.setattr(compression, "MAX_BYTES", 1_000_000)
    with pytest.raises(UsageError, match=message):
        read(content)
