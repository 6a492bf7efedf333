package dev.slipstream.jobs

import java.io.RandomAccessFile
import java.nio.file.{Files, Path}

import scala.concurrent.duration._
import scala.jdk.StreamConverters._
import scala.util.{Random, Using}

import org.apache.spark.SparkContext
import org.apache.spark.rdd.RDD
import org.apache.spark.slipstream.SparkInternals

import dev.slipstream.jobs.RddJobs.shuffle
import dev.slipstream.jobs.Workload.Record
import dev.slipstream.jobs.faults.Storage

/** Jobs whose executors leave between a shuffle's write and its read. */
object ElasticJobs {
  private val workload = Workload("kryo", valueBytes = 300)

  /** Every other map writes nothing. Losing such an output also makes Spark run the map again. */
  private def writeThenRead(name: String, pushed: Boolean = false)(
      meanwhile: SparkContext => Job.Facts
  ) = Job(name) { session =>
    val spark = session.sparkContext
    val empty = spark.parallelize(Seq.empty[Record], 2)
    val input = Cluster.onTwoExecutors(empty).union(Cluster.onTwoExecutors(workload.input(spark)))
    val shuffled: RDD[Record] = shuffle(input, workload.reducers)
    if (pushed) SparkInternals.pushToService(shuffled)
    SparkInternals.runMapStage(shuffled)
    val found = meanwhile(spark) + ("mergedPartitions" -> SparkInternals.merged(shuffled))
    val earlier = SparkInternals.stages(spark).map(_.stageId).max
    val alone = SparkInternals.executorIds(spark).size < 2
    val rows = workload.check(if (alone) shuffled else Cluster.onTwoExecutors(shuffled))
    val later = SparkInternals.stages(spark).filter(_.stageId > earlier)
    shuffled.cleanShuffleDependencies(blocking = true)
    found ++ rows ++ Map(
      "mapsRunAgain" -> (later.map(_.numCompleteTasks).sum - workload.reducers),
      "corruptChunks" -> later.map(_.shuffleCorruptMergedBlockChunks).sum,
      "mergedBlocks" -> later
        .map(s => s.shuffleMergedLocalBlocksFetched + s.shuffleMergedRemoteBlocksFetched)
        .sum
    )
  }

  private def replacing(count: Int)(spark: SparkContext): Job.Facts = {
    Cluster.replace(spark, SparkInternals.executorIds(spark).take(count))
    Map.empty
  }

  private def damageNewestMergedFiles(spark: SparkContext): Int = {
    val all =
      Using.resource(Files.walk(Path.of(spark.getConf.get("spark.local.dir"))))(_.toScala(Seq))
    val merged = all.filter(_.getFileName.toString.matches("shuffleMerged_.*\\.data"))
    // The name ends in the shuffle, the merge and the partition.
    val (_, newest) = merged.groupBy(_.toString.split("_").takeRight(3).head.toInt).maxBy(_._1)
    for (file <- newest) {
      Using.resource(new RandomAccessFile(file.toFile, "rw"))(Storage.flipIn(new Random(1)))
    }
    newest.size
  }

  private def decommissioning(count: Int)(spark: SparkContext): Job.Facts = {
    val leavers = SparkInternals.executorIds(spark).take(count)
    leavers.foreach(SparkInternals.decommission(spark, _))
    Cluster.waitFor("executors to leave")(
      !SparkInternals.executorIds(spark).exists(leavers.contains)
    )
    Map.empty
  }

  val all: Seq[Job] = Seq(
    writeThenRead("service-all-alive")(_ => Map.empty),
    writeThenRead("service-one-lost")(replacing(1)),
    writeThenRead("pushed-all-alive", pushed = true)(_ => Map.empty),
    writeThenRead("pushed-all-lost", pushed = true)(replacing(2)),
    writeThenRead("pushed-damaged", pushed = true) { spark =>
      replacing(2)(spark) + ("damagedFiles" -> damageNewestMergedFiles(spark))
    },
    writeThenRead("decommissioned")(decommissioning(1)),
    writeThenRead("all-decommissioned")(decommissioning(2)),
    writeThenRead("tracked") { spark =>
      val owners = SparkInternals.executorIds(spark)
      val idle = spark.getConf.getTimeAsSeconds("spark.dynamicAllocation.executorIdleTimeout")
      Map(
        "released" -> Cluster.within((idle + 3).seconds)(
          SparkInternals.executorIds(spark) != owners
        )
      )
    },
    Job("untracked") { session =>
      val spark = session.sparkContext
      Map("released" -> Cluster.within(1.minute)(SparkInternals.executorIds(spark).size < 2))
    }
  )
}
