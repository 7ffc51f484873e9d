"""Parquet files."""

import pyarrow as pa

from fairicl.data.tables.raw import RawTable
from fairicl.data.tables.source import MAX_BYTES, TableSource


def read_parquet(data: bytes, source: TableSource) -> RawTable:
    from pyarrow import parquet

    try:
        about = parquet.read_metadata(pa.BufferReader(data))
        source.check_shape(about.num_rows, about.num_columns)
        groups = (about.row_group(n).total_byte_size for n in range(about.num_row_groups))
        source.check_bytes(sum(groups), MAX_BYTES, "unpacks to")
        # Text stays packed, so that one long value in every row is held once.
        leaves = [about.schema.column(n).path for n in range(about.num_columns)]
        table = parquet.ParquetFile(pa.BufferReader(data), read_dictionary=leaves).read()
        table.validate(full=True)
        raw = RawTable([], [])
        for name, column in zip(table.column_names, table.columns, strict=True):
            # pandas saves the row numbers of a filtered frame under such a name.
            if not name.startswith("__index_level_"):
                raw.names.append(name)
                raw.add(column)
    except (pa.ArrowException, OSError, UnicodeError, OverflowError):
        raise source.error("the Parquet file is damaged or cut short. Save it again.") from None
    return raw
