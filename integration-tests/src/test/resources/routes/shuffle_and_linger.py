"""Shuffles a million hashes, and stays until YARN has measured its containers. Prints 'right' if it is."""
import os
import signal
import sys
import time

from pyspark import TaskContext
from pyspark.resource import ExecutorResourceRequests, ResourceProfileBuilder
from pyspark.sql import SparkSession

ROWS = 1_000_000

spark = SparkSession.builder.getOrCreate()
rows = spark.range(0, ROWS, 1, 12).selectExpr("id", "unhex(sha2(string(id), 512)) AS bytes").repartition(12, "id")
assert tuple(rows.selectExpr("sum(id)", "sum(length(bytes))").first()) == (ROWS * (ROWS - 1) // 2, ROWS * 64)
if "--kill" in sys.argv:
    context = spark.sparkContext
    maps = context.accumulator(0)

    def counted(numbers):
        maps.add(1)
        return ((n % 12, n) for n in numbers)

    def kill_executor(_):
        # A Python worker is a child of a daemon, whose parent is the executor. Only the first attempt strikes.
        if TaskContext.get().attemptNumber() == 0:
            with open(f"/proc/{os.getppid()}/stat") as daemon:
                os.kill(int(daemon.read().rsplit(")")[-1].split()[1]), signal.SIGKILL)
            time.sleep(60)

    shuffled = context.range(200_000, numSlices=12).mapPartitions(counted).partitionBy(12).values()
    before = sorted(shuffled.collect())
    context.parallelize([0], 1).foreach(kill_executor)
    assert before == sorted(shuffled.collect()) == list(range(200_000))
    print("no map ran again" if maps.value == 12 else f"{maps.value} maps ran")
if "--profile" in sys.argv:
    requests = ExecutorResourceRequests().memory("768m").memoryOverhead("1280m")
    pairs = spark.sparkContext.range(9000, numSlices=2).withResources(ResourceProfileBuilder().require(requests).build)
    assert pairs.map(lambda n: (n % 3, 1)).reduceByKey(lambda a, b: a + b, 2).values().sum() == 9000
time.sleep(7)
print("right")
spark.stop()
