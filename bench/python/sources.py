"""The TPC rows that the benchmark's tables are made from."""

from pathlib import Path

import duck


def _generate(folder: Path, extension: str, call: str, table: str) -> None:
    connection = duck.connect([extension], threads=2)
    connection.execute(f"CALL {call}")
    folder.mkdir(parents=True)
    connection.execute(f"COPY {table} TO '{folder}/rows.parquet'")


def store_sales(folder: Path) -> None:
    """TPC-DS at scale 5: 14.4 million rows of 23 numeric columns."""
    _generate(folder, "tpcds", "dsdgen(sf = 5)", "store_sales")


def lineitem(folder: Path) -> None:
    """TPC-H at scale 1: 6 million rows of 16 columns, five of them strings."""
    _generate(folder, "tpch", "dbgen(sf = 1)", "lineitem")
