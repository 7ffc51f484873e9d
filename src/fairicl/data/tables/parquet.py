"""Reads Parquet files."""

import pyarrow as pa

from fairicl.data.tables.raw import RawTable
from fairicl.data.tables.source import MAX_BYTES, TableSource


def read_parquet(data: bytes, source: TableSource) -> RawTable:
    """Read a Parquet file, after checking from its metadata that it is within the limits."""
    from pyarrow import parquet

    try:
        metadata = parquet.read_metadata(pa.BufferReader(data))
        source.check_shape(metadata.num_rows, metadata.num_columns)
        group_sizes = (
            metadata.row_group(n).total_byte_size for n in range(metadata.num_row_groups)
        )
        source.check_bytes(sum(group_sizes), MAX_BYTES, "unpacks to")
        # Text stays packed, so that one long value in every row is held once.
        column_paths = [metadata.schema.column(n).path for n in range(metadata.num_columns)]
        table = parquet.ParquetFile(pa.BufferReader(data), read_dictionary=column_paths).read()
        table.validate(full=True)
        raw = RawTable([], [])
        for name, column in zip(table.column_names, table.columns, strict=True):
            # pandas saves the row numbers of a filtered frame under such a name.
            if not name.startswith("__index_level_"):
                raw.names.append(name)
                raw.add_column(column)
    except (pa.ArrowException, OSError, UnicodeError, OverflowError):
        raise source.error("the Parquet file is damaged or cut short. Save it again.") from None
    return raw
