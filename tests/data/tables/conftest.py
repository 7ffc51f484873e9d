import pytest

from fairicl.data.tables import ReadOptions, read_table


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as the file that holds them."""

    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options))

    return read
