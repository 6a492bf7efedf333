"""The Python side of `bin/benchmark trees`.

    trees.py prepare FOLDER ROWS          writes the model and the tables
    trees.py time FOLDER WARM_UPS RUNS    times XGBoost in a pandas UDF, and checks Slipstream's answers

The tables and the jobs are those of scoring.py. The model is a classifier with XGBoost's default depth of 6, and a
job keeps each row's probability.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxmltools
import pandas as pd
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from pyspark.sql import Column, SparkSession, functions
from scoring import COLUMNS, INPUTS, check_answers, run_command, time_job, write_tables

TREES = 300
TRAINING_ROWS = 50_000
BATCH_SIZES = [10_000, 65_536]


def prepare(folder: Path, rows: int) -> None:
    random = np.random.default_rng(1)
    write_tables(folder, rows, random)
    x = random.standard_normal((TRAINING_ROWS, INPUTS), dtype=np.float32)
    signal = np.tanh(x @ random.normal(0, INPUTS ** -0.5, (INPUTS, 16))) @ random.normal(size=16) + x[:, 0] * x[:, 1]
    model = xgboost.XGBClassifier(n_estimators=TREES).fit(x, signal + random.normal(0, 0.3, len(x)) > 0)
    model.get_booster().save_model(folder / "model.ubj")
    inputs = [("features", FloatTensorType([None, INPUTS]))]
    onnx.save(onnxmltools.convert_xgboost(model, initial_types=inputs), folder / "model.onnx")


def scorer(model: Path, layout: str) -> Callable[[Column | str], Column]:
    def open_model() -> xgboost.Booster:
        return xgboost.Booster({"nthread": 1}, model_file=model)  # There is a worker for each core.

    def of_arrays(batches: Iterator[pd.Series]) -> Iterator[pd.Series]:
        booster = open_model()
        return (pd.Series(booster.inplace_predict(np.stack(batch.tolist()))) for batch in batches)

    def of_columns(batches: Iterator[pd.DataFrame]) -> Iterator[pd.Series]:
        booster = open_model()
        return (pd.Series(booster.inplace_predict(batch.to_numpy())) for batch in batches)

    return functions.pandas_udf(of_arrays if layout == "array" else of_columns, "float")


def time_all(folder: Path, warm_ups: int, runs: int) -> None:
    spark = SparkSession.builder.getOrCreate()
    print(f"Spark {spark.version}, XGBoost {xgboost.__version__}", flush=True)
    for layout, columns in COLUMNS.items():
        table = spark.read.parquet(str(folder / layout))
        features = columns[0] if layout == "array" else functions.struct(*columns)
        score = functions.array(scorer(folder / "model.ubj", layout)(features))
        for batch_size in BATCH_SIZES:
            spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", batch_size)
            scored = table.select("id", score.alias("scores"))
            time_job(f"batches of {batch_size}", layout, scored, warm_ups, runs)
        check_answers(folder, layout, scored)
    spark.stop()


if __name__ == "__main__":
    run_command({"prepare": prepare, "time": time_all})
