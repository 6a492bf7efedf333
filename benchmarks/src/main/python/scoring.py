"""The Python side of `bin/benchmark scoring`.

    scoring.py prepare FOLDER ROWS          writes the model and the tables
    scoring.py time FOLDER WARM_UPS RUNS    times predict_batch_udf, and checks Slipstream's answers

The same random rows are written twice, with the features as an array and as columns, because PySpark's speed depends
on the layout. A job reads a table, scores it, and writes each row's id and scores to Spark's noop sink. PySpark
reuses its workers and their sessions, and the best of its batch sizes counts.

Times are reported in lines of tab-separated fields, as ScoringTimer's are.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.ml.functions import predict_batch_udf
from pyspark.sql import Column, DataFrame, SparkSession, functions
from pyspark.sql.types import ArrayType, FloatType

INPUTS, HIDDEN, OUTPUTS = 64, 128, 10
FILES = 16
BATCH_SIZES = [1024, 4096, 16384]
TOLERANCE = 1e-4
COLUMNS = {"array": ["features"], "columns": [f"f{index}" for index in range(INPUTS)]}


def write_model(path: Path, random: np.random.Generator) -> None:
    shapes = {"w1": (INPUTS, HIDDEN), "b1": (HIDDEN,), "w2": (HIDDEN, OUTPUTS), "b2": (OUTPUTS,)}
    helper = onnx.helper
    graph = helper.make_graph(
        [
            helper.make_node("Gemm", ["features", "w1", "b1"], ["linear"]),
            helper.make_node("Relu", ["linear"], ["hidden"]),
            helper.make_node("Gemm", ["hidden", "w2", "b2"], ["scores"]),
        ],
        "mlp",
        [helper.make_tensor_value_info("features", onnx.TensorProto.FLOAT, ["batch", INPUTS])],
        [helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, ["batch", OUTPUTS])],
        [
            onnx.numpy_helper.from_array(random.normal(0, shape[0] ** -0.5, shape).astype(np.float32), name)
            for name, shape in shapes.items()
        ],
    )
    onnx.save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)]), path)


def prepare(folder: Path, rows: int) -> None:
    random = np.random.default_rng(1)
    folder.mkdir()
    write_model(folder / "model.onnx", random)
    write_tables(folder, rows, random)


def write_tables(folder: Path, rows: int, random: np.random.Generator) -> None:
    for layout in COLUMNS:
        (folder / layout).mkdir(parents=True)
    for file, ids in enumerate(np.array_split(np.arange(rows), FILES)):
        x = random.standard_normal((len(ids), INPUTS), dtype=np.float32)
        tables = {
            "array": [pa.ListArray.from_arrays(np.arange(0, x.size + 1, INPUTS), x.ravel())],
            "columns": list(np.ascontiguousarray(x.T)),
        }
        for layout, columns in tables.items():
            table = pa.table([ids, *columns], names=["id", *COLUMNS[layout]])
            pq.write_table(table, folder / layout / f"{file}.parquet", use_dictionary=False)


def scorer(model: str, batch_size: int) -> Callable[[Column | str], Column]:
    def open_model() -> Callable[[np.ndarray], np.ndarray]:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # There is a worker for each core.
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        return lambda features: session.run(None, {"features": features})[0]

    return predict_batch_udf(
        open_model, return_type=ArrayType(FloatType()), batch_size=batch_size, input_tensor_shapes=[[INPUTS]]
    )


def time_job(name: str, layout: str, frame: DataFrame, warm_ups: int, runs: int) -> None:
    for run in range(-warm_ups, runs):
        start = time.perf_counter()
        frame.write.format("noop").mode("overwrite").save()
        if run >= 0:
            print("run", name, layout, time.perf_counter() - start, sep="\t", flush=True)


def read_answers(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    table = pq.read_table(folder).sort_by("id")
    return table["id"].to_numpy(), table["scores"].combine_chunks().flatten().to_numpy()


def check_answers(folder: Path, layout: str, frame: DataFrame) -> None:
    frame.write.mode("overwrite").parquet(str(folder / f"pyspark-{layout}"))
    ids, scores = read_answers(folder / f"pyspark-{layout}")
    our_ids, our_scores = read_answers(folder / f"slipstream-{layout}")
    np.testing.assert_array_equal(our_ids, ids)
    np.testing.assert_allclose(our_scores, scores, rtol=0, atol=TOLERANCE, equal_nan=False)
    print(f"{layout}: all {len(ids)} rows agree, within {np.abs(our_scores - scores).max():.1g}", flush=True)


def time_all(folder: Path, warm_ups: int, runs: int) -> None:
    spark = SparkSession.builder.getOrCreate()
    print(f"Spark {spark.version}, ONNX Runtime {onnxruntime.__version__}, pyarrow {pa.__version__}", flush=True)
    for layout, columns in COLUMNS.items():
        table = spark.read.parquet(str(folder / layout))
        # A struct arrives as a DataFrame, which becomes a matrix with no Python object for each row.
        features = columns[0] if layout == "array" else functions.struct(*columns)
        time_job("no model", layout, table, warm_ups, runs)
        for batch_size in BATCH_SIZES:
            spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", batch_size)
            scored = table.select("id", scorer(str(folder / "model.onnx"), batch_size)(features).alias("scores"))
            time_job(f"batches of {batch_size}", layout, scored, warm_ups, runs)
        check_answers(folder, layout, scored)
    spark.stop()


def run_command(commands: dict[str, Callable[..., None]]) -> None:
    commands[sys.argv[1]](Path(sys.argv[2]), *map(int, sys.argv[3:]))


if __name__ == "__main__":
    run_command({"prepare": prepare, "time": time_all})
