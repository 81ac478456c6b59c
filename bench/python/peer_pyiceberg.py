"""pyiceberg, with pyarrow for the aggregates."""

import pyiceberg.io.pyarrow
from jobs import Peer, Request, exact_rows
from pyiceberg.table import DataScan, StaticTable


class Reader(Peer):
    version = pyiceberg.__version__

    def __init__(self, threads: int) -> None:
        """pyarrow's pool, which decodes, is already set to `threads`."""

    def _scan(self, request: Request, columns: list[str] | None = None) -> DataScan:
        table = StaticTable.from_metadata(request.table["metadata"])
        return table.scan(row_filter=request.job.get("where", "true"), selected_fields=tuple(columns or ["*"]))

    def count(self, request: Request) -> list[str]:
        return exact_rows([[self._scan(request).count()]])

    def sum(self, request: Request) -> list[str]:
        column = request.job["column"]
        keys = [request.job["groupBy"]] if "groupBy" in request.job else []
        sums = self._scan(request, [*keys, column]).to_arrow().group_by(keys).aggregate([(column, "sum")])
        return exact_rows(row.values() for row in sums.to_pylist())

    def arrow(self, request: Request) -> list[int]:
        return request.drain(self._scan(request, request.job.get("columns")).to_arrow_batch_reader())

    def plan(self, request: Request) -> int:
        return len(list(self._scan(request).plan_files()))
