package dev.slipstream.jobs

import java.nio.file.Files

import org.apache.spark.slipstream.SparkInternals
import org.apache.spark.sql.{DataFrame, SparkSession}
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.adaptive.{
  AQEShuffleReadExec,
  AdaptiveSparkPlanHelper,
  ShuffleQueryStageExec
}
import org.apache.spark.sql.execution.joins.{BroadcastHashJoinExec, SortMergeJoinExec}
import org.apache.spark.sql.functions.col

import dev.slipstream.jobs.SqlJobs.table

/** Queries that AQE re-plans from what the shuffle reports. Each says what AQE did. */
object AdaptiveJobs extends AdaptiveSparkPlanHelper {
  private val NoPlannedBroadcast = "spark.sql.autoBroadcastJoinThreshold" -> "-1"
  private val AdaptiveBroadcast = "spark.sql.adaptive.autoBroadcastJoinThreshold"
  private val AdvisorySize = "spark.sql.adaptive.advisoryPartitionSizeInBytes"

  private def adapted(query: DataFrame): Job.Facts = {
    val rows = Job.orderedDigest(query.collect().map(Job.hash).sorted.toSeq)
    val plan = query.queryExecution.executedPlan
    val decisions = collect(plan) {
      case read: AQEShuffleReadExec if read.isLocalRead           => "local-read"
      case read: AQEShuffleReadExec if read.hasSkewedPartition    => "skew-split"
      case read: AQEShuffleReadExec if read.hasCoalescedPartition => "coalesced"
      case _: BroadcastHashJoinExec                               => "broadcast"
      case _: SortMergeJoinExec                                   => "sort-merge"
    }
    val statistics = stagesOf(plan).map(_.getRuntimeStatistics)
    rows ++ Map(
      "decisions" -> decisions.distinct.sorted.mkString(","),
      "rowCounts" -> statistics.map(_.rowCount.get).sorted.mkString(","),
      "dataSizes" -> statistics.map(_.sizeInBytes).sorted.mkString(",")
    )
  }

  private def stagesOf(plan: SparkPlan) = collect(plan) { case stage: ShuffleQueryStageExec =>
    stage
  }

  private def join(spark: SparkSession, rightRows: Long) =
    table(spark, 40000).join(table(spark, rightRows, 3).selectExpr("id", "name AS other"), "id")

  private def rebalancedFiles(rows: DataFrame): Job.Facts = {
    val folder = Files.createTempDirectory(java.nio.file.Path.of("").toAbsolutePath, "rebalanced")
    rows.hint("rebalance", "id").write.mode("overwrite").parquet(folder.toString)
    val written = rows.sparkSession.read.parquet(folder.toString)
    Job.digest(written) + ("files" -> written.inputFiles.length)
  }

  val all: Seq[Job] = Seq(
    Job("aqe-coalesce")(spark => adapted(table(spark, 30000).groupBy("key").count())),
    Job("aqe-broadcast", NoPlannedBroadcast, AdaptiveBroadcast -> "100k")(spark =>
      adapted(join(spark, 200))
    ),
    Job("aqe-too-large-to-broadcast", NoPlannedBroadcast, AdaptiveBroadcast -> "100k") { spark =>
      adapted(join(spark, 30000))
    },
    Job(
      "aqe-skew",
      NoPlannedBroadcast,
      AdvisorySize -> "100k",
      "spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes" -> "200k",
      "spark.sql.shuffle.partitions" -> "10"
    ) { spark =>
      val skewed =
        table(spark, 60000, 8).selectExpr("if(id % 10 = 0, key, 1) AS id", "md5(string(id))")
      adapted(skewed.join(table(spark, 1000), "id"))
    },
    Job("aqe-rebalance", AdvisorySize -> "250k") { spark =>
      rebalancedFiles(table(spark, 300000).selectExpr("*", "repeat('compressible ', 8) AS padding"))
    },
    Job("sql-row-checksums") { spark =>
      val query = table(spark, 20000).repartition(5, col("key"))
      val facts = adapted(query)
      val shuffleId = stagesOf(query.queryExecution.executedPlan).head.shuffle.shuffleId
      facts + ("checksums" -> SparkInternals
        .mapReports(shuffleId, 5)
        .map(_.rowChecksum)
        .mkString(","))
    }
  )
}
