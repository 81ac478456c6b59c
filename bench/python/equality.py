"""Iceberg tables with equality deletes on store_sales' primary key.

Spark cannot write these. Iceberg's Java API commits them, and pyarrow writes the files, since handing a million
records to the JVM one at a time would take many minutes.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tables

KEY = ["ss_item_sk", "ss_ticket_number"]


def _sample(plain: Path, rows: int, columns: list[str] | None = None) -> pa.Table:
    """Rows drawn evenly from every file, in random order. They keep their field ids."""
    random = np.random.default_rng(0)
    files = sorted((plain / "data").glob("*.parquet"))
    parts = []
    for file in files:
        part = pq.read_table(file, columns=columns)
        parts.append(part.take(random.choice(len(part), rows // len(files) + 1, replace=False)))
    return pa.concat_tables(parts).take(random.permutation(rows))


class _Files:
    """Writes Parquet files into a table's folder and describes them to Iceberg."""

    def __init__(self, folder: Path) -> None:
        spark = tables.session(folder.parent)
        self.folder = folder
        self.table = tables.load_iceberg(folder)
        self.java = spark._jvm.org.apache.iceberg
        self.key_ids = spark.sparkContext._gateway.new_array(spark._jvm.int, len(KEY))
        for index, name in enumerate(KEY):
            self.key_ids[index] = self.table.schema().findField(name).fieldId()

    def data(self, name: str, rows: pa.Table) -> Any:
        return self._write(self.java.DataFiles.builder(self.table.spec()), name, rows)

    def deletes(self, name: str, rows: pa.Table) -> Any:
        builder = self.java.FileMetadata.deleteFileBuilder(self.table.spec()).ofEqualityDeletes(self.key_ids)
        return self._write(builder, name, rows.select(KEY))

    def _write(self, builder: Any, name: str, rows: pa.Table) -> Any:
        path = self.folder / "data" / f"{name}.parquet"
        pq.write_table(rows, path, compression="zstd", store_decimal_as_integer=True, store_schema=False)
        file = self.table.io().newInputFile(str(path))
        metrics = self.java.parquet.ParquetUtil.fileMetrics(file, self.java.MetricsConfig.getDefault())
        return builder.withPath(str(path)).withFileSizeInBytes(path.stat().st_size).withMetrics(metrics).build()


def million_keys(folder: Path, plain: Path) -> None:
    tables.clone_iceberg(folder, plain, format_version=2)
    files = _Files(folder)
    files.table.newRowDelta().addDeletes(files.deletes("deletes", _sample(plain, 1_000_000, KEY))).commit()


def upserts(folder: Path, plain: Path, commits: int = 500, rows_per_commit: int = 200) -> None:
    """Each commit deletes its keys and adds their rows again at another price, as a streaming writer would."""
    tables.clone_iceberg(folder, plain, format_version=2)
    files = _Files(folder)
    changed = _sample(plain, commits * rows_per_commit)
    price = changed.schema.get_field_index("ss_ext_sales_price")
    changed = changed.set_column(price, changed.field(price), changed["ss_ext_list_price"])
    for commit in range(commits):
        rows = changed.slice(commit * rows_per_commit, rows_per_commit)
        delta = files.table.newRowDelta().addRows(files.data(f"upsert-{commit}", rows))
        delta.addDeletes(files.deletes(f"upsert-{commit}-deletes", rows)).commit()
