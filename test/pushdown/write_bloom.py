"""Writes test/samples/bloom.parquet, since the tests' own writer cannot make bloom filters.

Row n of its 2,000 holds the key 2n, as each type. It lies in row group n % 4, so bounds rule out no row group.
"""

from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 2000
GROUPS = 4

keys = [2 * n for group in range(GROUPS) for n in range(group, ROWS, GROUPS)]
table = pa.table(
    {
        "int": pa.array(keys, pa.int32()),
        "long": pa.array(keys, pa.int64()),
        "double": pa.array(keys, pa.float64()),
        "decimal": pa.array([Decimal(key) for key in keys], pa.decimal128(20, 2)),
        "text": [f"key-{key:04}" for key in keys],
    }
)
pq.write_table(
    table,
    Path(__file__).parent.parent / "samples" / "bloom.parquet",
    row_group_size=ROWS // GROUPS,
    use_dictionary=False,
    compression="gzip",
    store_schema=False,
    bloom_filter_options={name: {"ndv": ROWS // GROUPS, "fpp": 0.001} for name in table.column_names},
)
