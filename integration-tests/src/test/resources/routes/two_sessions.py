"""Spark Connect: two sessions at once, each with a shuffle, a model and a join. Prints 'right' if all are."""
import sys
from concurrent.futures import ThreadPoolExecutor

from pyspark.sql import SparkSession

QUERY = """
SELECT count(DISTINCT id), max(onnx_predict(:model,
  array(-0.27548108 + id % 1, 1.1390533, 1.7642496, 0.007560395, 0.2947395, -0.16866228)))
FROM range(0, 50000, 1, 6)
"""
JOIN = "SELECT count_if(query.id = item.id) FROM nearest_join(TABLE(points), TABLE(points), 'v', 'v', 2, 'l2')"


def check(session):
    count, score = session.sql(QUERY, args={"model": sys.argv[2]}).first()
    assert count == 50000 and abs(score - 0.10908227) < 1e-5
    session.range(100).selectExpr("id", "array(float(id)) AS v").createOrReplaceTempView("points")
    assert session.sql(JOIN).first()[0] == 100


first, second = (SparkSession.builder.remote(sys.argv[1]).create() for _ in range(2))
assert first.session_id != second.session_id
with ThreadPoolExecutor(2) as pool:
    list(pool.map(check, [first, second]))
first.stop()
check(second)
print("right")
