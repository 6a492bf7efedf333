package dev.slipstream.jobs

import java.io.File
import java.nio.file.Files

import scala.concurrent.{ExecutionContext, Future}

import org.apache.spark.SparkEnv
import org.apache.spark.slipstream.SparkInternals

import dev.slipstream.jobs.RddJobs.shuffle

/** Jobs for executors that cannot open each other's memory, and follow dead ones. */
object IsolationJobs {
  private val workload = Workload("kryo")

  /** A reducer learns where its blocks are, and reads only when the owner has a successor. */
  private val takenPort = Job("taken-port") { session =>
    val spark = session.sparkContext
    val shuffled = shuffle(Cluster.onTwoExecutors(workload.input(spark)), 1)
    val shuffleId = SparkInternals.dependency(shuffled).shuffleId
    val reader = new File("reader").getAbsoluteFile
    val replaced = new File("replaced").getAbsoluteFile
    Future {
      Cluster.waitFor("the reducer")(reader.length > 0)
      val owner = SparkInternals.executorIds(spark).filter(_ != Files.readString(reader.toPath))
      Cluster.replace(spark, owner)
      replaced.createNewFile()
    }(ExecutionContext.global)
    val waitForSuccessor = () =>
      if (!replaced.exists) {
        SparkInternals.locate(shuffleId)
        Files.writeString(reader.toPath, SparkEnv.get.executorId)
        Cluster.waitFor("the successor")(replaced.exists)
      }
    workload.check(new After(shuffled, waitForSuccessor))
  }

  private def exchange(name: String, replaced: Int) = Job(name) { session =>
    val spark = session.sparkContext
    Cluster.replace(spark, SparkInternals.executorIds(spark).take(replaced))
    val shuffled = shuffle(Cluster.onTwoExecutors(workload.input(spark)), 4)
    workload.check(Cluster.onTwoExecutors(shuffled)) ++ Map(
      "processIds" -> Cluster.onEach(spark)(() => ProcessHandle.current.pid).values.toList.sorted,
      "arenasOpen" -> Cluster
        .onEach(spark)(() => Holdings.descriptors.count(Holdings.isFirstSegment))
        .values
        .max,
      "users" -> Cluster.onEach(spark)(() => sys.props("user.name")).values.toSet.size
    )
  }

  val all: Seq[Job] = Seq(
    takenPort,
    exchange("met", replaced = 0),
    exchange("taken-process-id", replaced = 1),
    exchange("own-namespaces", replaced = 2),
    exchange("other-users", replaced = 2)
  )
}
