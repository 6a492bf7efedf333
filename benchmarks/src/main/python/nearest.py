"""The Python side of `bin/benchmark nearest`.

    nearest.py time FOLDER WARM_UPS RUNS    times Faiss and mapInArrow, and checks Slipstream's answers

Faiss's flat index is exact too. It runs outside Spark with its data in memory, and only its search is timed.
mapInArrow reads the items from Parquet files, as Slipstream does, and multiplies with NumPy.
"""

import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import faiss
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

QUERIES, ITEMS, K = 10_000, 200_000, 10


def unit_vectors(table: pa.Table | pa.RecordBatch) -> np.ndarray:
    column = table["v"].combine_chunks() if isinstance(table, pa.Table) else table["v"]
    vectors = column.flatten().to_numpy().reshape(len(table), -1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def by_faiss(queries: np.ndarray, items: np.ndarray) -> Callable[[], np.ndarray]:
    index = faiss.IndexFlatIP(items.shape[1])
    index.add(items)
    return lambda: index.search(queries, K)[1]


def by_map_in_arrow(spark: SparkSession, queries: np.ndarray, items: Path) -> Callable[[], np.ndarray]:
    """Each partition keeps its best, and the driver merges those. Only scores above a query's worst are sorted."""
    shared = spark.sparkContext.broadcast(queries)

    def search(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        best = np.full((QUERIES, K), -np.inf, np.float32)
        ids = np.zeros((QUERIES, K), np.int64)
        for batch in batches:
            vectors, batch_ids = unit_vectors(batch), batch["id"].to_numpy()
            for first in range(0, QUERIES, 1000):
                for query, scores in enumerate(shared.value[first:first + 1000] @ vectors.T, first):
                    better = np.flatnonzero(scores > best[query].min())
                    joined = np.concatenate([best[query], scores[better]])
                    kept = np.argpartition(joined, -K)[-K:]
                    best[query], ids[query] = joined[kept], np.concatenate([ids[query], batch_ids[better]])[kept]
        yield pa.RecordBatch.from_pydict({"item": ids.ravel(), "score": best.ravel()})

    def run() -> np.ndarray:
        lists = spark.read.parquet(str(items)).mapInArrow(search, "item long, score float").toArrow()
        ids, scores = (np.hstack(list(lists[name].to_numpy().reshape(-1, QUERIES, K))) for name in ("item", "score"))
        return np.take_along_axis(ids, np.argsort(-scores, axis=1)[:, :K], axis=1)

    return run


def time_all(folder: Path, warm_ups: int, runs: int) -> None:
    queries, items = (
        unit_vectors(pq.read_table(folder / name).sort_by("id")) for name in (f"queries-{QUERIES}", f"docs-{ITEMS}")
    )
    rows = pq.read_table(folder / "slipstream").sort_by("query")
    ours = rows["item"].to_numpy().reshape(QUERIES, K)

    def cosines(ids: np.ndarray) -> np.ndarray:
        return np.sort(np.einsum("qd,qkd->qk", queries, items[ids]), axis=1)

    spark = SparkSession.builder.config("spark.executorEnv.OMP_NUM_THREADS", "1").getOrCreate()
    print(f"Spark {spark.version}, Faiss {faiss.__version__}, NumPy {np.__version__}", flush=True)
    searches = {
        "Faiss alone": by_faiss(queries, items),
        "mapInArrow": by_map_in_arrow(spark, queries, folder / f"docs-{ITEMS}"),
    }
    for name, search in searches.items():
        for run in range(-warm_ups, runs):
            start = time.perf_counter()
            theirs = search()
            if run >= 0:
                print("run", name, f"{QUERIES:,} x {ITEMS:,}", time.perf_counter() - start, sep="\t", flush=True)
        # Their rounding may swap the tenth item with one that is just as near.
        np.testing.assert_allclose(cosines(ours), cosines(theirs), rtol=0, atol=1e-6)
    spark.stop()


if __name__ == "__main__":
    time_all(Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
