"""Slipstream's SQL functions for DataFrames, on classic sessions and on Spark Connect.

A `model` is a path that the driver can read, or a Hugging Face id such as `"owner/name"` or `"owner/name@revision"`,
which is downloaded here with `huggingface_hub`. An option that is left out follows the model's own files.
"""

from __future__ import annotations

import os
import uuid
from inspect import signature
from typing import Literal, Union

from pyspark.sql import Column, DataFrame
from pyspark.sql.functions import call_function, lit
from pyspark.sql.utils import is_remote

from slipstream._hub import model_path

__all__ = ["classify_text", "embed_text", "nearest_join", "onnx_predict", "rerank_text"]

ColumnOrName = Union[Column, str]
Model = Union[str, "os.PathLike[str]"]
Pooling = Literal["mean", "cls", "max", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]


def onnx_predict(
    model: Model,
    *inputs: ColumnOrName,
    nulls: Literal["missing"] | None = None,
    absent: Literal["missing", "zero"] | None = None,
) -> Column:
    """Score each row with an ONNX model. One output is returned as it is, and several as a struct.

    :param model: An ONNX file, or a folder that has one.
    :param inputs: The model's inputs in order, or one struct whose fields bear their names.
    :param nulls: `"missing"` passes nulls to the model as missing values. Otherwise a null input gives null.
    :param absent: What the entries that a sparse vector leaves out meant in training.

    >>> customers.withColumn("churn", onnx_predict("churn.onnx", "features"))
    """
    return _call("onnx_predict", model_path(model, onnx_only=True), *inputs, nulls=nulls, absent=absent)


def embed_text(
    model: Model,
    text: ColumnOrName,
    *,
    file: str | None = None,
    max_length: int | None = None,
    prompt: str | None = None,
    pooling: Pooling | None = None,
    truncate_dim: int | None = None,
    normalize: bool | None = None,
) -> Column:
    """Embed each text as an `array<float>`, as `SentenceTransformer.encode` would.

    :param model: A sentence-transformers folder that has an ONNX file.
    :param text: A column of strings. Null gives null.
    :param file: Another ONNX file within the folder, such as `"onnx/model_quantized.onnx"`.
    :param max_length: The most tokens in a row, the special ones included.
    :param prompt: The name of one of the folder's prompts, or `""` for none.
    :param pooling: How the tokens' vectors become one. A folder that does not say needs it.
    :param truncate_dim: How many of the first dimensions to keep.
    :param normalize: Whether to scale the result to length 1.

    >>> docs.withColumn("v", embed_text("sentence-transformers/all-MiniLM-L6-v2", "body"))
    """
    return _call(
        "embed_text",
        model_path(model, file),
        text,
        file=file,
        max_length=max_length,
        prompt=prompt,
        pooling=pooling,
        truncate_dim=truncate_dim,
        normalize=normalize,
    )


def rerank_text(
    model: Model,
    query: ColumnOrName,
    passage: ColumnOrName,
    *,
    file: str | None = None,
    max_length: int | None = None,
    prompt: str | None = None,
) -> Column:
    """Score how well each passage answers its query, as `CrossEncoder.predict` would.

    The options are those of `embed_text`. For a constant query, pass `lit("...")`.

    >>> pairs.withColumn("relevance", rerank_text("cross-encoder/ms-marco-MiniLM-L6-v2", "question", "body"))
    """
    path = model_path(model, file)
    return _call("rerank_text", path, query, passage, file=file, max_length=max_length, prompt=prompt)


def classify_text(
    model: Model, text: ColumnOrName, *, file: str | None = None, max_length: int | None = None
) -> Column:
    """Classify each text, as a struct of the best `label`, its `score`, and a map `scores` of all labels.

    The options are those of `embed_text`.

    >>> reviews.withColumn("sentiment", classify_text("sst-2", "body").label)
    """
    return _call("classify_text", model_path(model, file), text, file=file, max_length=max_length)


def nearest_join(
    queries: DataFrame,
    items: DataFrame,
    query_column: str,
    item_column: str,
    k: int,
    metric: Literal["cosine", "inner_product", "l2"] = "cosine",
    how: Literal["inner", "left"] = "inner",
) -> DataFrame:
    """Join each query with its `k` nearest items, exactly.

    The result has the queries' columns under `query`, the items' under `item`, and a float `score`.

    :param query_column: The name of the queries' column of `array<float>`.
    :param item_column: The name of the items' column of `array<float>`.
    :param metric: The largest cosines or inner products come first, or the smallest distances.
    :param how: `"left"` keeps a query that has no match.

    >>> nearest_join(questions, docs, "v", "v", 10).select("query.id", "item.id", "score")
    """
    spark = queries.sparkSession
    text = (
        "SELECT * FROM nearest_join(TABLE({queries}), TABLE({items}), :query_column, :item_column, :k, :metric, :how)"
    )
    arguments = {"query_column": query_column, "item_column": item_column, "k": k, "metric": metric, "how": how}
    # Without a filter, dropping their views would uncache the user's DataFrames.
    tables = {"queries": queries.where(lit(True)), "items": items.where(lit(True))}
    views = {role: f"slipstream_{uuid.uuid4().hex}" for role in tables}
    if is_remote():
        if "kwargs" in signature(spark.sql).parameters:
            return spark.sql(text, arguments, **tables)
        # Spark 3.5's client takes no DataFrames there, and needs the views for as long as the result is used.
        for role, table in tables.items():
            table.createTempView(views[role])
        return spark.sql(text.format(**views), arguments)
    # Global views, since the tables may be of two sessions, as in foreachBatch.
    database = spark.conf.get("spark.sql.globalTempDatabase")
    try:
        for role, table in tables.items():
            table.createGlobalTempView(views[role])
        return spark.sql(text.format(**{role: f"`{database}`.{view}" for role, view in views.items()}), arguments)
    finally:
        for view in views.values():
            spark.catalog.dropGlobalTempView(view)


def _call(function: str, path: str, /, *columns: ColumnOrName, **options: object) -> Column:
    named = [
        call_function("slipstream_option", lit(name), lit(value))
        for name, value in options.items()
        if value is not None
    ]
    return call_function(function, lit(path), *columns, *named)
