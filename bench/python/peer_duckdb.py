"""DuckDB with its delta and iceberg extensions."""

import os
from pathlib import Path

import duck
import duckdb
from jobs import Peer, Request, exact_rows

# DuckDB waits for each remote read on a worker thread, so its manual advises several threads a core for remote files.
REMOTE_THREADS_PER_CORE = 5
COPY_OPTIONS = {"parquet": "FORMAT parquet, COMPRESSION snappy", "csv": "FORMAT csv", "jsonl": "FORMAT json"}


class Reader(Peer):
    version = duckdb.__version__

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def prepare(self, request: Request) -> None:
        """A new database for each run, so that the table is opened anew."""
        s3 = request.table.get("s3")
        threads = self.threads * REMOTE_THREADS_PER_CORE if s3 else self.threads
        self.connection = duck.connect(["httpfs", "avro", "delta", "iceberg"], threads)
        self.connection.execute("SET preserve_insertion_order = false")
        self.connection.execute("SET streaming_buffer_size = '64MB'")
        if request.table["format"] == "iceberg":
            # In 1.5.5 this cache can give a data file the vector that lies before its own in a Puffin file.
            self.connection.execute("SET enable_external_file_cache = false")
        if s3:
            scheme, host = s3["endpoint"].split("://")
            if scheme == "https":
                self.connection.execute(f"SET ca_cert_file = '{os.environ['BENCH_CA_FILE']}'")
            self.connection.execute(
                f"CREATE SECRET (TYPE s3, ENDPOINT '{host}', URL_STYLE 'path', USE_SSL {scheme == 'https'}, "
                f"REGION '{s3['region']}', KEY_ID '{s3['credentials']['accessKeyId']}', "
                f"SECRET '{s3['credentials']['secretAccessKey']}')"
            )

    def _sql(self, request: Request) -> str:
        return request.sql(f"{request.table['format']}_scan('{request.table['location']}')")

    def aggregate(self, request: Request) -> list[str]:
        return request.answer(self.connection.execute(self._sql(request)).fetchall())

    def arrow(self, request: Request) -> list[int]:
        return request.drain(self.connection.execute(self._sql(request)).to_arrow_reader(122_880))

    def plan(self, request: Request) -> int:
        function = "delta_list_files" if request.table["format"] == "delta" else "iceberg_metadata"
        return self.connection.execute(f"SELECT count(*) FROM {function}('{request.table['location']}')").fetchone()[0]

    def write(self, request: Request) -> None:
        kind = request.job["format"]
        self.connection.execute(f"COPY ({self._sql(request)}) TO '{request.output}/rows.{kind}' ({COPY_OPTIONS[kind]})")

    def written(self, request: Request) -> list[str]:
        """A hash of the rows that any reader's `write` job left in the output folder."""
        kind, columns = request.job["format"], self._columns(request)
        files = f"{request.output}/*.{kind}"
        source = {
            "parquet": f"read_parquet('{files}')",
            "csv": f"read_csv('{files}', header = true, auto_detect = false, columns = {columns})",
            "jsonl": f"read_json('{files}', format = 'newline_delimited', columns = {columns})",
        }[kind]
        return self._hash_rows(request, source)

    def unwritten(self, request: Request) -> list[str]:
        """The same hash, of the table itself."""
        return self._hash_rows(request, f"({self._sql(request)})")

    def rows(self, request: Request) -> list[int]:
        """The totals of a reader's `rows` job, for when every peer in JavaScript passes its time limit."""
        number, text = request.job["looksAt"]
        query = f"SELECT count(*), sum({number}), sum(length({text})) FROM ({self._sql(request)})"
        return list(self.connection.execute(query).fetchall()[0])

    def sum_by_anti_join(self, request: Request) -> list[str]:
        """The answer for the tables of equality.py, from their Parquet files alone. No key is replaced twice."""
        files = {str(file) for file in Path(request.table["location"], "data").glob("*.parquet")}
        deletes = {file for file in files if file.endswith("deletes.parquet")}
        upserts = {file for file in files - deletes if Path(file).name.startswith("upsert-")}
        rows = (
            f"FROM read_parquet({sorted(files - deletes - upserts)}) AS data "
            f"ANTI JOIN read_parquet({sorted(deletes)}) AS deletes USING (ss_item_sk, ss_ticket_number)"
        )
        if upserts:
            rows += f" UNION ALL FROM read_parquet({sorted(upserts)})"
        return exact_rows(self.connection.execute(f"SELECT sum({request.job['column']}) FROM ({rows})").fetchall())

    def _columns(self, request: Request) -> dict[str, str]:
        return {row[0]: row[1] for row in self.connection.execute(f"DESCRIBE {self._sql(request)}").fetchall()}

    def _hash_rows(self, request: Request, source: str) -> list[str]:
        query = f"SELECT count(*), sum(hash({', '.join(self._columns(request))})) FROM {source}"
        return exact_rows(self.connection.execute(query).fetchall())
