"""PySpark: Python functions on both sides of a shuffle, and a model. Prints 'right' if all are."""
import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

spark = SparkSession.builder.getOrCreate()
shuffled = spark.range(0, 20000, 1, 6).repartition(5, F.col("id") % 100)
doubled = shuffled.select(F.udf(lambda n: 2 * n, "long")("id").alias("n"))
assert doubled.agg(F.sum("n")).first()[0] == 19999 * 20000
in_pandas = shuffled.select(F.pandas_udf(lambda n: n + 1, "long")("id").alias("n"))
assert in_pandas.agg(F.sum("n")).first()[0] == 20001 * 10000
assert len(doubled.limit(3).collect()) == 3
pairs = spark.sparkContext.parallelize(range(9000), 6).map(lambda n: (n % 3, 1))
assert pairs.reduceByKey(lambda a, b: a + b, 4).collectAsMap() == {0: 3000, 1: 3000, 2: 3000}

features = F.array(*map(F.lit, [-0.27548108, 1.1390533, 1.7642496, 0.007560395, 0.2947395, -0.16866228]))
score = shuffled.select(F.call_function("onnx_predict", F.lit(sys.argv[1]), features)).first()[0]
assert abs(score - 0.10908227) < 1e-5
print("right")
spark.stop()
