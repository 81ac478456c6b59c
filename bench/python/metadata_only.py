"""Tables for planning: partitioned by day, with statistics on every column, and with no data files behind them."""

import json
import struct
import uuid
from datetime import date, timedelta
from pathlib import Path

from deltalake import DeltaTable
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestEntry,
    ManifestEntryStatus,
    write_manifest,
    write_manifest_list,
)
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table.metadata import new_table_metadata
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
from pyiceberg.transforms import IdentityTransform
from pyiceberg.typedef import Record
from pyiceberg.types import DateType, LongType, NestedField

COLUMNS = ["id", "customer", "item", "store", "quantity"]
FILES_PER_DAY = 500
FILES_PER_MANIFEST = 10_000
ROWS_PER_FILE = 1_000_000
FIRST_DAY = date(2020, 1, 1)
EPOCH_MILLIS = 1_700_000_000_000


def _day(file: int) -> date:
    return FIRST_DAY + timedelta(days=file // FILES_PER_DAY)


def _path(file: int) -> str:
    return f"day={_day(file)}/part-{uuid.uuid5(uuid.NAMESPACE_OID, str(file))}.parquet"


def _size(file: int) -> int:
    return 30_000_000 + file * 7919 % 1_000_000


def _bounds(file: int) -> tuple[int, int]:
    return file * ROWS_PER_FILE, (file + 1) * ROWS_PER_FILE - 1


def _delta_add(file: int) -> dict:
    lower, upper = _bounds(file)
    stats = {
        "numRecords": ROWS_PER_FILE,
        "minValues": dict.fromkeys(COLUMNS, lower),
        "maxValues": dict.fromkeys(COLUMNS, upper),
        "nullCount": dict.fromkeys(COLUMNS, 0),
    }
    return {
        "path": _path(file),
        "partitionValues": {"day": str(_day(file))},
        "size": _size(file),
        "modificationTime": EPOCH_MILLIS,
        "dataChange": True,
        "stats": json.dumps(stats, separators=(",", ":")),
    }


def delta(folder: Path, *, files: int) -> None:
    """One commit, and its checkpoint as deltalake writes it."""
    types = {**dict.fromkeys(COLUMNS, "long"), "day": "date"}
    fields = [{"name": name, "type": type_, "nullable": True, "metadata": {}} for name, type_ in types.items()]
    metadata = {
        "id": str(uuid.uuid4()),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": fields}),
        "partitionColumns": ["day"],
        "configuration": {},
    }
    (folder / "_delta_log").mkdir(parents=True)
    with (folder / "_delta_log" / f"{0:020}.json").open("w") as commit:
        print(json.dumps({"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}), file=commit)
        print(json.dumps({"metaData": metadata}), file=commit)
        for file in range(files):
            print(json.dumps({"add": _delta_add(file)}), file=commit)
    DeltaTable(folder).create_checkpoint()


def _iceberg_entry(folder: Path, file: int) -> ManifestEntry:
    ids = range(1, len(COLUMNS) + 1)
    lower, upper = _bounds(file)
    data_file = DataFile.from_args(
        content=DataFileContent.DATA,
        file_path=f"{folder}/data/{_path(file)}",
        file_format=FileFormat.PARQUET,
        partition=Record((_day(file) - date(1970, 1, 1)).days),
        record_count=ROWS_PER_FILE,
        file_size_in_bytes=_size(file),
        column_sizes=dict.fromkeys(ids, _size(file) // len(COLUMNS)),
        value_counts=dict.fromkeys(ids, ROWS_PER_FILE),
        null_value_counts=dict.fromkeys(ids, 0),
        lower_bounds=dict.fromkeys(ids, struct.pack("<q", lower)),
        upper_bounds=dict.fromkeys(ids, struct.pack("<q", upper)),
        split_offsets=[4],
    )
    return ManifestEntry.from_args(status=ManifestEntryStatus.ADDED, snapshot_id=1, data_file=data_file)


def iceberg(folder: Path, *, files: int) -> None:
    """One snapshot, with manifests as pyiceberg writes them."""
    fields = [NestedField(index + 1, name, LongType()) for index, name in enumerate(COLUMNS)]
    day = NestedField(len(COLUMNS) + 1, "day", DateType())
    schema = Schema(*fields, day)
    spec = PartitionSpec(PartitionField(day.field_id, 1000, IdentityTransform(), "day"))
    io = PyArrowFileIO()
    (folder / "metadata").mkdir(parents=True)

    manifests = []
    for first in range(0, files, FILES_PER_MANIFEST):
        output = io.new_output(f"{folder}/metadata/{uuid.uuid4()}-m0.avro")
        with write_manifest(2, spec, schema, output, 1, "deflate") as manifest:
            for file in range(first, min(files, first + FILES_PER_MANIFEST)):
                manifest.add_entry(_iceberg_entry(folder, file))
        manifests.append(manifest.to_manifest_file())
    manifest_list = f"{folder}/metadata/snap-1-{uuid.uuid4()}.avro"
    with write_manifest_list(2, io.new_output(manifest_list), 1, None, 1, "deflate") as writer:
        writer.add_manifests(manifests)

    empty = new_table_metadata(schema, spec, UNSORTED_SORT_ORDER, str(folder))
    snapshot = Snapshot(
        snapshot_id=1, sequence_number=1, manifest_list=manifest_list, summary=Summary(Operation.APPEND), schema_id=0
    )
    metadata = empty.model_copy(update={"snapshots": [snapshot], "current_snapshot_id": 1, "last_sequence_number": 1})
    (folder / "metadata" / "v1.metadata.json").write_text(metadata.model_dump_json())
    (folder / "metadata" / "version-hint.text").write_text("1")
