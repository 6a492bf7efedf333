import inspect
import re

import pytest
from pyspark.errors import AnalysisException
from pyspark.sql.functions import col, lit, struct

from slipstream.functions import classify_text, embed_text, nearest_join, onnx_predict, rerank_text

FEATURES = ["f0", "f1", "f2", "f3", "f4"]


@pytest.fixture
def table(spark, cases):
    return lambda name: spark.read.parquet(str(cases / f"{name}.parquet"))


def assert_wanted(rows, got, want="want"):
    pairs = rows.select(got, want).collect()
    assert pairs
    for ours, theirs in pairs:
        assert ours == pytest.approx(theirs, abs=1e-4)


def test_onnx_predict_takes_names_and_columns(table, cases):
    scored = onnx_predict(cases / "xgb.onnx", *FEATURES[:4], col("f4"))
    assert_wanted(table("xgb"), scored.probabilities[1])


def test_onnx_predict_passes_its_options(table, cases):
    row = struct("plan", "city", "age", "spend", "visits")
    scored = onnx_predict(cases / "pipe.onnx", row, nulls="missing", absent="zero")
    assert_wanted(table("pipe_null"), scored.output_probability[1])


def test_embed_text(table, cases):
    assert_wanted(table("onnx-subfolder"), embed_text(str(cases / "hub"), "body"))
    assert_wanted(table("prompt-by-name"), embed_text(cases / "prompts", "body", prompt="query"))
    assert_wanted(table("roberta-long-text"), embed_text(cases / "roberta", "body", pooling="mean"))


def test_rerank_text(table, cases):
    rows = table("cross").selectExpr("q", "body", "1 / (1 + exp(-want)) AS want")
    assert_wanted(rows, rerank_text(cases / "cross", "q", "body"))


def test_classify_text(table, cases):
    rows = table("cross").selectExpr("body", "1 / (1 + exp(-alone)) AS want")
    assert_wanted(rows, classify_text(cases / "cross", "body").score)


@pytest.mark.parametrize(
    ("function", "folder", "option", "value", "in_sql"),
    [
        (embed_text, "hub", "max_length", 3, "3"),
        (embed_text, "hub", "truncate_dim", 2, "2"),
        (embed_text, "hub", "normalize", False, "false"),
        (rerank_text, "cross", "max_length", 6, "6"),
        (classify_text, "cross", "max_length", 3, "3"),
    ],
)
def test_an_option_does_as_in_sql(table, cases, function, folder, option, value, in_sql):
    texts = ["q", "body"] if function is rerank_text else ["body"]
    rows = table("cross")
    call = f"{function.__name__}('{cases / folder}', {', '.join(texts)}, {option} => {in_sql})"
    ours = rows.select(function(cases / folder, *texts, **{option: value})).collect()
    assert ours == rows.selectExpr(call).collect()
    assert ours != rows.select(function(cases / folder, *texts)).collect()


def test_the_wrappers_have_every_option(spark):
    for function in (embed_text, rerank_text, classify_text, onnx_predict):
        with pytest.raises(AnalysisException, match="takes the options") as refusal:
            spark.sql(f"SELECT {function.__name__}('model', 'text', other => 1)").collect()
        options = re.search(r"options \[(.*?)]", str(refusal.value))[1].split(", ")
        parameters = inspect.signature(function).parameters.values()
        assert {each.name for each in parameters if each.kind is each.KEYWORD_ONLY} == set(options)


def test_a_bad_option_is_named(table, cases):
    with pytest.raises(AnalysisException, match="it's"):
        table("cross").select(embed_text(cases / "hub", "body", file="it's.onnx")).collect()
    with pytest.raises(AnalysisException, match="slipstream_option takes"):
        table("cross").selectExpr("slipstream_option(body, 1)").collect()


def points(spark, name):
    return spark.sql("SELECT id, array(float(id), 1F) AS v FROM VALUES 1, 2, 4 AS t(id)").withColumnRenamed("v", name)


def test_nearest_join_takes_any_name_as_text(spark):
    name = "it's {v} :k\\"
    joined = nearest_join(points(spark, name), points(spark, "v"), name, "v", 2, "l2").where("score > 0")
    assert sorted(joined.select("query.id", "item.id", "score").collect()) == [(1, 2, 1), (2, 1, 1), (4, 2, 2)]


def test_nearest_join_of_a_cached_table_with_itself_leaves_it_cached(spark):
    cached = points(spark, "v").cache()
    joined = nearest_join(cached, cached, "v", "v", 1)
    assert sorted(joined.select("query.id", "item.id").collect()) == [(1, 1), (2, 2), (4, 4)]
    assert cached.storageLevel.useMemory
    cached.unpersist()


def test_nearest_join_takes_tables_of_two_sessions_and_leaves_no_view(spark, request):
    if request.config.getoption("--connect"):
        pytest.skip("Connect's DataFrames cannot leave their session")
    assert nearest_join(points(spark.newSession(), "v"), points(spark, "v"), "v", "v", 1).count() == 3
    assert not spark.catalog.listTables("global_temp")


def test_a_left_join_keeps_a_query_with_no_match(spark):
    queries = points(spark, "v").withColumn("v", lit(None).cast("array<float>"))
    assert nearest_join(queries, points(spark, "v"), "v", "v", 1).count() == 0
    assert nearest_join(queries, points(spark, "v"), "v", "v", 1, how="left").count() == 3
