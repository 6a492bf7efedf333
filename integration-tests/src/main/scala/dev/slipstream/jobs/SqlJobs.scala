package dev.slipstream.jobs

import org.apache.spark.sql.{DataFrame, SparkSession}
import org.apache.spark.sql.functions.col

import dev.slipstream.jobs.Job.{digest, orderedDigest}

/** SQL shuffles of every shape. */
object SqlJobs {

  def table(spark: SparkSession, count: Long, maps: Int = 4): DataFrame =
    spark
      .range(0, count, 1, maps)
      .selectExpr(
        "id",
        "id * 7919 % 1009 AS key",
        "concat('name-', id % 313, repeat('x', int(id % 41))) AS name",
        "cast(id / 7 AS decimal(20, 3)) AS amount"
      )

  private def byKey(rows: DataFrame, reducers: Int) = rows.repartition(reducers, col("key"))

  val all: Seq[Job] = Seq(
    Job("sql-plain")(spark => digest(byKey(table(spark, 100000), 7))),
    Job("sql-no-rows")(spark => digest(byKey(table(spark, 100).where("hash(id) = 1"), 3))),
    Job("sql-no-columns")(spark => digest(table(spark, 5000).select().repartition(3))),
    Job("sql-one-row")(spark => digest(byKey(table(spark, 1), 5))),
    Job("sql-many-maps")(spark => digest(byKey(table(spark, 3000, 120), 2))),
    Job("sql-many-reducers")(spark => digest(byKey(table(spark, 3000, 1), 210))),
    Job("sql-over-2000-partitions", "spark.sql.shuffle.partitions" -> "2100") { spark =>
      digest(table(spark, 20000).groupBy("id").count())
    },
    Job("sql-nulls") { spark =>
      val rows = table(spark, 5000).selectExpr(
        "nullif(key % 5, 0) AS key",
        "if(id % 2 = 0, NULL, name)",
        "array(id, NULL)",
        "if(id % 3 = 0, NULL, struct(amount, NULL))"
      )
      digest(byKey(rows, 4))
    },
    Job("sql-huge-rows") { spark =>
      val rows =
        table(spark, 6, 2).selectExpr("key", "repeat(md5(name), if(id % 3 = 1, 600000, 1))")
      digest(byKey(rows, 3))
    },
    Job("sql-round-robin")(spark => digest(table(spark, 30000).repartition(6))),
    Job("sql-aggregate") { spark =>
      digest(table(spark, 50000).groupBy("name").agg("amount" -> "sum", "key" -> "max"))
    },
    Job("sql-window") { spark =>
      digest(table(spark, 20000).selectExpr("id", "lag(name) OVER (PARTITION BY key ORDER BY id)"))
    },
    Job("sql-sort") { spark =>
      orderedDigest(table(spark, 30000).orderBy("name", "id").collect().toSeq)
    },
    Job("sql-limit") { spark =>
      Map(Job.Rows -> byKey(table(spark, 200000), 2).limit(5).collect().length)
    }
  )
}
