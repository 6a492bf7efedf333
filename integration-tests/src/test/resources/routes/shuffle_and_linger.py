"""Shuffles a million hashes, and stays until YARN has measured its containers. Prints 'right' if it is."""
import sys
import time

from pyspark.resource import ExecutorResourceRequests, ResourceProfileBuilder
from pyspark.sql import SparkSession

ROWS = 1_000_000

spark = SparkSession.builder.getOrCreate()
rows = spark.range(0, ROWS, 1, 12).selectExpr("id", "unhex(sha2(string(id), 512)) AS bytes").repartition(12, "id")
assert tuple(rows.selectExpr("sum(id)", "sum(length(bytes))").first()) == (ROWS * (ROWS - 1) // 2, ROWS * 64)
if "--profile" in sys.argv:
    requests = ExecutorResourceRequests().memory("768m").memoryOverhead("1280m")
    pairs = spark.sparkContext.range(9000, numSlices=2).withResources(ResourceProfileBuilder().require(requests).build)
    assert pairs.map(lambda n: (n % 3, 1)).reduceByKey(lambda a, b: a + b, 2).values().sum() == 9000
time.sleep(7)
print("right")
spark.stop()
