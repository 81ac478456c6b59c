"""Polars' native scans on its streaming engine."""

import re

import polars as pl
from jobs import Peer, Request, exact_rows
from peer_deltalake import storage_options


class Reader(Peer):
    version = pl.__version__

    def __init__(self, threads: int) -> None:
        assert pl.thread_pool_size() == threads

    def _scan(self, request: Request) -> pl.LazyFrame:
        if request.table["format"] == "iceberg":
            rows = pl.scan_iceberg(request.table["metadata"], fast_deletion_count=True)
        else:
            options = storage_options(request)
            rows = pl.scan_delta(request.table["location"], storage_options=options, credential_provider=None)
        return rows.filter(pl.sql_expr(request.job["where"])) if "where" in request.job else rows

    def count(self, request: Request) -> list[str]:
        return exact_rows(self._scan(request).select(pl.len()).collect(engine="streaming").rows())

    def sum(self, request: Request) -> list[str]:
        rows, total = self._scan(request), pl.col(request.job["column"]).sum()
        sums = rows.group_by(request.job["groupBy"]).agg(total) if "groupBy" in request.job else rows.select(total)
        return exact_rows(sums.collect(engine="streaming").rows())

    def arrow(self, request: Request) -> list[int]:
        rows = self._scan(request).select(request.job.get("columns", pl.all()))
        frames = rows.collect_batches(maintain_order=False, engine="streaming")
        return request.drain(frame.to_arrow(compat_level=pl.CompatLevel.newest()) for frame in frames)

    def plan(self, request: Request) -> int:
        """Polars has no call that lists a scan's files, but its optimised plan names one and counts the others."""
        return 1 + int(re.search(r"(\d+) other sources", self._scan(request).explain())[1])
