"""The Python side of `bin/benchmark embedding`.

    embedding.py prepare FOLDER TEXTS MODELS    writes the table, and links to the folder of the models
    embedding.py time FOLDER WARM_UPS RUNS      times sentence-transformers, and checks Slipstream's answers

The texts are paragraphs of Python's manual in random order, and a query is the start of another paragraph. The peer
runs in fp32, on PyTorch and on ONNX Runtime with the ONNX files that Slipstream reads. It gets a whole partition in
one call, so that it can sort by length, and the best of its backends and batch sizes counts.
"""

import os
import random
import sys
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq
import sentence_transformers
import torch
from pyspark.ml.functions import predict_batch_udf
from pyspark.sql import Column, SparkSession
from pyspark.sql.types import ArrayType, FloatType
from scoring import check_answers, time_job

EMBEDDER, RERANKER = "models/all-MiniLM-L6-v2", "models/ms-marco-MiniLM-L6-v2"
QUERY_WORDS = 8
ROWS_IN_CALL = 2048

# The library's default is 32. Smaller batches have less padding.
BATCH_SIZES = {"onnx": [2, 4, 32], "torch": [4, 32]}


def prepare(folder: Path, count: int, models: str) -> None:
    (folder / "texts").mkdir(parents=True)
    (folder / "models").symlink_to(models)
    paragraphs = {" ".join(part.split()) for topic in topics.values() for part in topic.split("\n\n")}
    texts = random.Random(1).sample(sorted(text for text in paragraphs if len(text.split()) >= 3), count)
    queries = [" ".join(text.split()[:QUERY_WORDS]) for text in reversed(texts)]
    for file, ids in enumerate(np.array_split(np.arange(count), len(os.sched_getaffinity(0)))):
        table = pa.table({"id": ids, "query": [queries[i] for i in ids], "body": [texts[i] for i in ids]})
        pq.write_table(table, folder / "texts" / f"{file}.parquet")
    tokenizer = sentence_transformers.SentenceTransformer(str(folder / EMBEDDER)).tokenizer
    lengths = [len(ids) for ids in tokenizer(texts, truncation=True)["input_ids"]]
    print(f"{count} paragraphs of Python's manual: {min(lengths)} to {max(lengths)} tokens, {sum(lengths)} in all")


def scorer(folder: Path, function: str, backend: str, batch_size: int) -> Callable[..., Column]:
    def open_model() -> Callable[..., np.ndarray]:
        # There is a worker for each core.
        os.environ["TOKENIZERS_PARALLELISM"] = "false"
        torch.set_num_threads(1)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        settings = {"backend": backend, "model_kwargs": {"session_options": options} if backend == "onnx" else {}}
        if function == "embed_text":
            embedder = sentence_transformers.SentenceTransformer(str(folder / EMBEDDER), **settings)
            return lambda texts: embedder.encode(texts.tolist(), batch_size=batch_size)
        reranker = sentence_transformers.CrossEncoder(str(folder / RERANKER), **settings)

        # Unlike encode, predict does not sort by length.
        def rerank(queries: np.ndarray, texts: np.ndarray) -> np.ndarray:
            order = np.argsort([len(query) + len(text) for query, text in zip(queries, texts)])
            scores = reranker.predict(list(zip(queries[order], texts[order])), batch_size=batch_size)
            return scores[np.argsort(order), None]

        return rerank

    return predict_batch_udf(open_model, return_type=ArrayType(FloatType()), batch_size=ROWS_IN_CALL)


def time_all(folder: Path, warm_ups: int, runs: int) -> None:
    spark = SparkSession.builder.getOrCreate()
    print(f"Spark {spark.version}, sentence-transformers {sentence_transformers.__version__}, "
          f"PyTorch {torch.__version__}, ONNX Runtime {onnxruntime.__version__}", flush=True)
    table = spark.read.parquet(str(folder / "texts"))
    for function, columns in {"embed_text": ["body"], "rerank_text": ["query", "body"]}.items():
        for backend, batch_sizes in BATCH_SIZES.items():
            for batch_size in batch_sizes:
                scored = table.select("id", scorer(folder, function, backend, batch_size)(*columns).alias("scores"))
                time_job(f"{backend}, batches of {batch_size}", function, scored, warm_ups, runs)
            check_answers(folder, function, scored)
    spark.stop()


if __name__ == "__main__":
    if sys.argv[1] == "prepare":
        prepare(Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
    else:
        time_all(Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
