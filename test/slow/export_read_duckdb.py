"""Prints DuckDB's read of a folder as an Arrow stream."""

import sys

import duckdb
import pyarrow as pa

connection = duckdb.connect(config={"autoinstall_known_extensions": False})
connection.execute("SET TimeZone = 'UTC'")
table = connection.execute("FROM read_parquet(?)", [f"{sys.argv[1]}/**/*.parquet"]).to_arrow_table()
with pa.ipc.new_stream(sys.stdout.buffer, table.schema) as stream:
    stream.write_table(table)
