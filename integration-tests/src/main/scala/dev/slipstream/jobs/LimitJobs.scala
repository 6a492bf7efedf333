package dev.slipstream.jobs

import java.nio.ByteBuffer

import scala.concurrent.duration._
import scala.jdk.CollectionConverters._

import org.apache.spark.{SparkContext, SparkEnv}
import org.apache.spark.rdd.UnionRDD
import org.apache.spark.sql.functions.col

import dev.slipstream.harness.ExecutorProbe
import dev.slipstream.common.memory.OffHeapHeadroom
import dev.slipstream.jobs.RddJobs.shuffle

/** Shuffles that are large in one way or another. */
object LimitJobs {
  val Shuffles = "spark.test.shuffles"

  private def sized(name: String, workload: Workload) =
    Job(name)(session => workload.check(workload.run(session).coalesce(4)))

  /** One map writes one block. Each executor reads it, and checks that each MiB is in its place. */
  private def oneBlock(name: String, mebibytes: Int) = Job(name) { session =>
    val records = session.sparkContext.range(0, mebibytes.toLong, 1, 1).map { id =>
      (id, ByteBuffer.allocate(1 << 20).putLong(id).putLong((1 << 20) - 8, ~id).array)
    }
    val shuffled = shuffle(records, 1)
    // A plain union would keep the partitioner, and so be one task.
    val twice = new UnionRDD(session.sparkContext, Seq(shuffled, shuffled))
    val readers = if (session.sparkContext.isLocal) twice else Cluster.onTwoExecutors(twice)
    val inPlace = readers.mapPartitions { all =>
      Iterator(all.zipWithIndex.map { case ((id, value), index) =>
        val words = ByteBuffer.wrap(value)
        if (id == index && words.getLong == id && words.getLong((1 << 20) - 8) == ~id) 1 else -1
      }.sum)
    }
    val rows = inPlace.collect().mkString(",")
    shuffled.cleanShuffleDependencies(blocking = true)
    Map(Job.Rows -> rows, "expected" -> s"$mebibytes,$mebibytes")
  }

  /** Two of three are abandoned after one record. Some are too large for the arena. */
  private def manyShuffles(spark: SparkContext, count: Int): Boolean =
    (0 until count).forall { index =>
      val workload = Workload("kryo", maps = 2, recordsPerMap = 10)
      val size = if (index % 25 == 0) 1000000 else 10000
      val records = workload.input(spark).mapValues(_ => RddJobs.randomBytes(1, size))
      val limit = if (index % 3 == 0) Int.MaxValue else 1
      val read = shuffle(records, 2).mapPartitions(all => Iterator(all.take(limit).size))
      read.collect().sum == (if (limit == 1) 2 else 20)
    }

  /** Sums over the executors, once the driver has let go of all shuffles. */
  private def atRest(spark: SparkContext): Map[String, Long] = {
    def stored = Cluster.onEach(spark) { () =>
      System.gc()
      val files = SparkEnv.get.blockManager.diskBlockManager.getAllFiles()
      ExecutorProbe.ownMetrics().asScala("shuffle.arena.usedBytes") +
        files.count(_.getName.startsWith("shuffle_"))
    }
    Cluster.within(1.minute) { System.gc(); Thread.sleep(500); stored.values.sum == 0 }
    val counts = Cluster.onEach(spark)(() => Holdings.counts).values.flatten
    counts.groupMapReduce(_._1)(_._2)(_ + _) + ("stored" -> stored.values.sum)
  }

  val all: Seq[Job] = Seq(
    sized("ten-times-the-cap", Workload("kryo", maps = 4, reducers = 8, 450, 100000)),
    sized("20000-partitions", Workload("kryo", maps = 3, reducers = 20000, 10000, 10)),
    Job("20000-partitions-sql", "spark.sql.shuffle.partitions" -> "20000") { session =>
      import session.implicits._
      // Each map outgrows the arena, and AQE reads ranges of thousands of partitions.
      val workload = Workload("sql", maps = 2, recordsPerMap = 60000, valueBytes = 300)
      workload.check(workload.input(session.sparkContext).toDS().repartition(col("_1")).rdd)
    },
    oneBlock("2-gb-in-memory", 2100),
    oneBlock("2-gb-in-files", 2400),
    oneBlock("past-the-container", 700),
    Job("caps") { session =>
      val claims = Cluster.onEach(session.sparkContext) { () =>
        ExecutorProbe.ownMetrics().asScala("shuffle.arena.capBytes") + Runtime.getRuntime.maxMemory
      }
      Map("heapsAndCaps" -> claims.values.sum, "host" -> OffHeapHeadroom.Host.current().memoryBytes)
    },
    Job("many-shuffles") { session =>
      val spark = session.sparkContext
      val count = spark.getConf.get(Shuffles).toInt
      val warm = manyShuffles(spark, count / 3)
      val before = atRest(spark)
      val right = manyShuffles(spark, count - count / 3)
      val after = atRest(spark)
      after.map { case (name, value) => s"growth.$name" -> (value - before(name)) } ++
        Map("right" -> (warm && right), "stored" -> after("stored"))
    }
  )
}
