package dev.slipstream.jobs

import java.io.File

import scala.concurrent.duration._

import org.apache.spark.slipstream.SparkInternals
import org.apache.spark.sql.SparkSession

import dev.slipstream.harness.ExecutorProbe

/** An application that starts and stops one context after another. It prints as [[RunJobs]] does. */
object ManyContexts {
  val Enabled: Seq[Boolean] = Seq(true, true, false, true)

  private def held: Seq[String] =
    (Holdings.descriptors ++ Holdings.mappings).filter(_.contains("memfd:slipstream")) ++
      Holdings.threads.filter(_.startsWith("slipstream")) ++
      new File(sys.props("spark.local.dir")).list().filter(_.startsWith("blockmgr"))

  def main(arguments: Array[String]): Unit =
    for ((enabled, index) <- Enabled.zipWithIndex) {
      val session =
        SparkSession.builder().config("spark.slipstream.shuffle.enabled", enabled).getOrCreate()
      // Each context counts its shuffles and maps from 0, and here they hold other records.
      val workload = Workload("kryo", valueBytes = 100 + index)
      val running = workload.check(workload.run(session)) ++ Map[String, Any](
        "manager" -> SparkInternals.shuffleManager,
        "memoryBytes" -> ExecutorProbe.ownMetrics().getOrDefault("shuffle.write.memoryBytes", 0L),
        "heldWhileRunning" -> held.size
      )
      session.stop()
      Cluster.within(20.seconds) { System.gc(); held.isEmpty }
      RunJobs.print(s"context-$index", running + ("left" -> held.mkString(", ")))
    }
}
