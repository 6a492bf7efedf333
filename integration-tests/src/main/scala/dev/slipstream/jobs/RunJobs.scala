package dev.slipstream.jobs

import scala.jdk.CollectionConverters._
import scala.util.{Failure, Success, Try, Using}

import org.apache.spark.SparkContext
import org.apache.spark.slipstream.SparkInternals
import org.apache.spark.sql.SparkSession

import dev.slipstream.harness.ExecutorProbe

/**
 * The application under test. It runs the jobs that its arguments name, and prints lines of
 * `fact, job, name, value` with tabs between.
 */
object RunJobs {

  /** The jobs whose rows are the same on any shuffle. */
  val comparable: Seq[Job] = RddJobs.all ++ SqlJobs.all ++ AdaptiveJobs.all

  private val all = comparable ++ Seq(
    ElasticJobs.all,
    FaultJobs.all,
    IsolationJobs.all,
    LimitJobs.all,
    LinkJobs.all,
    ModelJobs.all,
    NamespaceJobs.all,
    SecurityJobs.all,
    SmallHeapJobs.all,
    TpcJobs.all,
    UsageJobs.all
  ).flatten

  def main(names: Array[String]): Unit =
    Using.resource(SparkSession.builder().getOrCreate()) { spark =>
      val jobs = all.map(job => job.name -> job).toMap
      names.foreach(name => print(name, observe(spark, jobs(name))))
    }

  def print(job: String, facts: Job.Facts): Unit =
    for ((fact, value) <- facts) {
      println(s"fact\t$job\t$fact\t${value.toString.linesIterator.mkString(" ").take(2000)}")
    }

  private def metrics(spark: SparkContext): Map[String, Map[String, Long]] = {
    if (!spark.getConf.getBoolean("spark.dynamicAllocation.enabled", false)) {
      ExecutorProbe.await(spark)
    }
    Cluster.onEach(spark)(() => ExecutorProbe.ownMetrics().asScala.view.mapValues(_.toLong).toMap)
  }

  private def observe(spark: SparkSession, job: Job): Job.Facts = {
    val context = spark.sparkContext
    val before = metrics(context)
    val earlierStages = SparkInternals.stages(context).map(_.stageId).max
    job.settings.foreach { case (key, value) => spark.conf.set(key, value) }
    val startNanos = System.nanoTime
    val facts = Try(job.run(spark)) match {
      case Success(found) => found
      case Failure(cause) => Map("failure" -> cause)
    }
    val seconds = (System.nanoTime - startNanos) / 1000000000
    job.settings.foreach { case (key, _) => spark.conf.unset(key) }
    val stages = SparkInternals.stages(context).filter(_.stageId > earlierStages)
    // What an executor counted is lost with it.
    val gains = for {
      (executor, values) <- metrics(context).toSeq
      (name, value) <- values
    } yield name -> (value - before.get(executor).fold(0L)(_(name)))
    val counters = gains.groupMapReduce(_._1)(_._2)(_ + _)
    facts ++ counters ++ Map(
      "manager" -> SparkInternals.shuffleManager,
      "stage.recordsWritten" -> stages.map(_.shuffleWriteRecords).sum,
      "stage.recordsRead" -> stages.map(_.shuffleReadRecords).sum,
      "stage.bytesWritten" -> stages.map(_.shuffleWriteBytes).sum,
      "stage.writeNanos" -> stages.map(_.shuffleWriteTime).sum,
      "stage.localBytes" -> stages.map(_.shuffleLocalBytesRead).sum,
      "stage.remoteBytes" -> stages.map(_.shuffleRemoteBytesRead).sum,
      "stage.blocks" -> stages
        .map(s => s.shuffleLocalBlocksFetched + s.shuffleRemoteBlocksFetched)
        .sum,
      "seconds" -> seconds,
      "stage.retries" -> stages.count(_.attemptId > 0),
      "stage.speculativeWins" -> SparkInternals.speculativeWins(context, stages),
      "stage.failedTasks" -> stages.map(_.numFailedTasks).sum
    )
  }
}
