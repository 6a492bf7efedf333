package dev.slipstream.jobs

import java.util.concurrent.{CountDownLatch, TimeUnit}

import scala.collection.immutable.TreeMap
import scala.concurrent.Await
import scala.concurrent.duration._

import org.apache.spark.{HashPartitioner, SparkContext}
import org.apache.spark.rdd.RDD
import org.apache.spark.slipstream.SparkInternals

import dev.slipstream.jobs.RddJobs.shuffle

/** Jobs that stock Spark finishes in local mode with two cores, Kryo, no codec and a 512 MiB heap. */
object SmallHeapJobs {

  /** Kryo writes an object as its class, so each record is tiny, and all share the table. */
  object Lookup {
    val table: TreeMap[Int, String] = TreeMap.from((0 until 50000).map(id => id -> s"entry $id"))
  }

  private val holding, done = new CountDownLatch(1)

  private def rows(spark: SparkContext, maps: Int, count: Long, bytes: Int): RDD[Workload.Record] =
    spark.range(0, count, 1, maps).map(id => (id, new Array[Byte](bytes)))

  private def job(name: String, expected: Any)(run: SparkContext => Any): Job =
    Job(name)(session => Map(Job.Rows -> run(session.sparkContext), "expected" -> expected))

  val all: Seq[Job] = Seq(
    job("serializer-asks-available", 99999L * 100000 / 2) { spark =>
      shuffle(spark.range(0, 100000, 1, 2).map(id => (id, id)), 2)
        .setSerializer(new FramedSerializer(relocates = false, asksAvailable = true))
        .values
        .fold(0)(_ + _)
    },
    job("sort-small-then-large", 10000 * 8 + 3500 * 200000) { spark =>
      val records = rows(spark, 1, 10000, 8).union(rows(spark, 1, 3500, 200000))
      records.sortByKey(numPartitions = 1).map(_._2.length).fold(0)(_ + _)
    },
    job("sort-shared-object", (0 until 1000).map(_ * 7919 % 1009).sorted.hashCode) { spark =>
      val records = spark.parallelize(0 until 1000, 1).map(id => (id * 7919 % 1009, Lookup))
      records.sortByKey(numPartitions = 1).keys.collect().toSeq.hashCode
    },
    job("unfinished-readers", 2000) { spark =>
      rows(spark, 4, 56000, 10000)
        .partitionBy(new HashPartitioner(2000))
        .mapPartitions(_.take(1))
        .coalesce(1)
        .count()
    },
    job("write-beside-a-full-pool", "2000 rows while the pool was held") { spark =>
      val holder = spark.parallelize(Seq(0), 1).map { _ =>
        SparkInternals.holdingAllExecutionMemory {
          holding.countDown()
          done.await(30, TimeUnit.SECONDS)
        }
      }
      val outlasted = holder.collectAsync()
      holding.await()
      val count = shuffle(rows(spark, 1, 2000, 100), 2).count()
      done.countDown()
      s"$count rows ${if (Await.result(outlasted, 1.minute).head) "while" else "after"} the pool was held"
    }
  )
}
