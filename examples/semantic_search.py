"""Embeds a table of texts, and finds the two nearest for each question. It needs the package's extra `hub`."""

from pyspark.sql import SparkSession

import slipstream
from slipstream.functions import embed_text, nearest_join

spark = slipstream.configure(SparkSession.builder).getOrCreate()
docs = spark.createDataFrame(
    [
        ("Refunds reach your card within five working days.",),
        ("Orders are sent out on the next working day.",),
        ("Reset your password from the sign-in page.",),
    ],
    ["text"],
)
questions = spark.createDataFrame([("How do I get my money back?",), ("When will my parcel be sent?",)], ["text"])

# This model's folder does not name its pooling. Those that sentence-transformers saves do.
vector = embed_text("Xenova/all-MiniLM-L6-v2", "text", pooling="mean")
found = nearest_join(questions.withColumn("v", vector), docs.withColumn("v", vector), "v", "v", k=2)
found.select("query.text", "item.text", "score").show(truncate=False)
spark.stop()
