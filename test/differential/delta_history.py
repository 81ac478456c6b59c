"""Random histories of a Delta table."""

from pathlib import Path

from answers import Answers, delta_metadata
from fixture import properties_clause
from history import History, Step
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession, types


class DeltaHistory(History):
    allows_variant = True

    def __init__(self, spark: SparkSession, seed: int, folder: Path) -> None:
        super().__init__(spark, seed, folder)
        self._path = folder / "table"
        self.name = f"delta.`{self._path}`"
        self._latest = 0
        self._tracks_rows = self.random.random() < 0.4
        self._has_feed = self.random.random() < 0.5
        self.answers = Answers(spark, "delta", lineage=self._tracks_rows)

    def create(self, columns: str) -> None:
        pick = self.random.choice
        properties = {
            "delta.enableDeletionVectors": pick(["true"] * 4 + ["false"]),
            "delta.enableRowTracking": self._tracks_rows,
            "delta.enableChangeDataFeed": self._has_feed,
            "delta.enableInCommitTimestamps": pick(["true", "false"]),
            "delta.enableTypeWidening": "true",
            "delta.feature.timestampNtz": "supported",
            "delta.columnMapping.mode": pick(["none", "name", "id"]),
            "delta.checkpointInterval": pick([3, 4, 100]),
            "delta.checkpointPolicy": pick(["classic", "v2"]),
            "delta.checkpoint.writeStatsAsJson": pick(["true", "false"]),
        }
        settings = {
            "spark.databricks.delta.checkpoint.partSize": pick([4, 1000]),
            "spark.databricks.delta.checkpointV2.topLevelFileFormat": pick(["json", "parquet"]),
            "spark.sql.parquet.compression.codec": pick(["snappy", "zstd", "gzip", "lz4_raw"]),
            "spark.sql.parquet.outputTimestampType": pick(["INT96", "TIMESTAMP_MICROS"]),
            "parquet.writer.version": pick(["v1", "v1", "v2"]),
            "parquet.block.row.count.limit": pick([7, 20000]),
        }
        for key, value in settings.items():
            self.run(f"SET {key} = {value}")
        partitioning = pick(["", "", "PARTITIONED BY (kind)", "PARTITIONED BY (day)", "PARTITIONED BY (day, kind)"])
        self.run(f"CREATE TABLE {self.name} ({columns}) USING delta {partitioning} {properties_clause(properties)}")

    def own_steps(self) -> dict[Step, int]:
        return {self.compact: 2, self.restore: 2, self.map_columns: 1, self.change_partitioning: 1}

    def wider_types(self, kind: types.DataType) -> list[str]:
        match kind:
            case types.IntegerType():
                return ["BIGINT", "DOUBLE", "DECIMAL(12,2)"]
            case types.LongType():
                return ["DECIMAL(22,2)"]
            case types.FloatType():
                return ["DOUBLE"]
            case types.DateType():
                return ["TIMESTAMP_NTZ"]
            case types.DecimalType() if kind.precision <= 34:
                return [f"DECIMAL({kind.precision + 4},{kind.scale + 2})"]
        return []

    def read_new_versions(self, *, last: bool) -> None:
        # Reading each version while it is the newest spares Spark a replay of the log.
        previous, self._latest = self._latest, self.answers.add_delta_versions(self._path)
        # Step by step, since Spark gives no feed across most schema changes.
        if self._has_feed and self._latest > previous and self._keeps_partitioning(previous):
            try:
                self.answers.add_delta_feed(self._path, previous + 1, self._latest)
            except (PySparkException, Py4JJavaError) as error:
                self.note_refusal(error)

    def _keeps_partitioning(self, previous: int) -> bool:
        """Otherwise Spark's feed is wrong: it gives the deleted rows a null in each new partition column."""
        before, after = delta_metadata(self._path, previous), delta_metadata(self._path, self._latest)
        return before["partitionColumns"] == after["partitionColumns"]

    def compact(self) -> None:
        self.run(self.random.choice([f"OPTIMIZE {self.name}", f"REORG TABLE {self.name} APPLY (PURGE)"]))

    def restore(self) -> None:
        self.run(f"RESTORE TABLE {self.name} TO VERSION AS OF {self.random.randint(1, self._latest)}")

    def map_columns(self) -> None:
        self.run(f"ALTER TABLE {self.name} SET {properties_clause({'delta.columnMapping.mode': 'name'})}")

    def change_partitioning(self) -> None:
        column = self.random.choice(self.key_names()[1:])
        self.log.append(f"-- rewrite, partitioned by {column}")
        writer = self.spark.table(self.name).write.format("delta").mode("overwrite").partitionBy(column)
        writer.options(overwriteSchema="true", partitionOverwriteMode="static").save(str(self._path))
