"""DuckDB with extensions taken from their Python packages, so that it never downloads one."""

from importlib.resources import files

import duckdb


def connect(extensions: list[str], threads: int) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "threads": threads,
        }
    )
    for name in extensions:
        folder = files(f"duckdb_extension_{name}") / "extensions" / f"v{duckdb.__version__}"
        connection.execute(f"LOAD '{folder}/{name}.duckdb_extension'")
    connection.execute("SET enable_progress_bar = false")
    return connection
