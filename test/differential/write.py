"""Usage: write.py SEED...

Has Spark write each seed's history to .cache/differential/SEED, with its read of every version.
A history that is already there is kept: delete its folder to write it again.
"""

import shutil
import sys
import time

from delta_history import DeltaHistory
from history import History
from iceberg_history import IcebergHistory
from pyspark.sql import SparkSession
from spark_session import CACHE, start_spark

HISTORIES = CACHE / "differential"


def history_of(spark: SparkSession, seed: int) -> History:
    folder = HISTORIES / str(seed)
    if seed % 3 == 0:
        return DeltaHistory(spark, seed, folder)
    return IcebergHistory(spark, seed, folder, format_version=seed % 3 + 1)


def main(seeds: list[int]) -> None:
    spark = start_spark(HISTORIES)
    for seed in seeds:
        folder = HISTORIES / str(seed)
        if (folder / "expected.json").exists():
            continue
        shutil.rmtree(folder, ignore_errors=True)
        started = time.monotonic()
        history = history_of(spark.newSession(), seed)
        try:
            history.write()
        except Exception as error:  # Spark cannot read all that it can write. Then there is nothing to compare with.
            history.note_refusal(error)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "unanswered.txt").write_text("\n".join(history.log) + "\n", encoding="utf-8")
            print(f"seed {seed}: {history.log[-1]}", flush=True)
        else:
            print(f"seed {seed}: written in {time.monotonic() - started:.0f} s", flush=True)


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]])
