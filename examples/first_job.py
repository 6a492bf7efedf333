"""Times a shuffle of four million rows from 200 maps to 200 reducers. With --wait it then stays up for its UI."""

import sys
import time

from pyspark.sql import SparkSession

spark = SparkSession.builder.appName("first job").getOrCreate()
rows = spark.range(0, 4_000_000, 1, 200).repartition(200, "id")
start = time.monotonic()
total = rows.groupBy().sum("id").collect()[0][0]
print(f"The sum is {total}, and took {time.monotonic() - start:.1f} s.")
if "--wait" in sys.argv:
    input(f"Open {spark.sparkContext.uiWebUrl}/slipstream/ and then press Enter. ")
spark.stop()
