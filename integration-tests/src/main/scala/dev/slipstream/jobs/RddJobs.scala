package dev.slipstream.jobs

import scala.reflect.ClassTag
import scala.util.Random

import org.apache.spark.{HashPartitioner, SparkContext}
import org.apache.spark.rdd.{RDD, ShuffledRDD}
import org.apache.spark.serializer.{JavaSerializer, KryoSerializer}
import org.apache.spark.slipstream.SparkInternals

import dev.slipstream.jobs.Job.{digest, orderedDigest}

/** RDD shuffles of every shape, through each of the writer's paths. */
object RddJobs {

  def randomBytes(seed: Long, size: Int): Array[Byte] = new Random(seed).nextBytes(size)

  def pairs(spark: SparkContext, count: Long, maps: Int): RDD[(Long, String)] =
    spark.range(0, count, 1, maps).map(id => (id * 7919 % 10007, s"value-$id"))

  def shuffle[K: ClassTag, V: ClassTag](
      records: RDD[(K, V)],
      reducers: Int,
      kryo: Boolean = true
  ): ShuffledRDD[K, V, V] = {
    val conf = records.sparkContext.getConf
    new ShuffledRDD[K, V, V](records, new HashPartitioner(reducers))
      .setSerializer(if (kryo) new KryoSerializer(conf) else new JavaSerializer(conf))
  }

  /** The partition is part of the result: a record must reach the right reducer. */
  private def placed(records: RDD[_]): Job.Facts =
    digest(records.mapPartitionsWithIndex((index, all) => all.map(record => (index, record))))

  private def job(name: String)(run: SparkContext => Job.Facts) =
    Job(name)(session => run(session.sparkContext))

  private def withBothSerializers(name: String, reducers: Int)(
      records: SparkContext => RDD[(Any, Any)]
  ): Seq[Job] = Seq("kryo", "java").map { serializer =>
    job(s"rdd-$serializer-$name") { spark =>
      placed(shuffle(records(spark), reducers, serializer == "kryo"))
    }
  }

  private def generated(count: Long, maps: Int)(record: Long => (Any, Any))(spark: SparkContext) =
    spark.range(0, count, 1, maps).map(record)

  private val shapes: Seq[Job] = Seq(
    withBothSerializers("plain", 7)(generated(50000, 4)(id => (id % 997, s"value-$id"))),
    withBothSerializers("no-rows", 3)(generated(0, 3)(id => (id, id))),
    withBothSerializers("one-row", 5)(generated(1, 3)(id => (id, "only"))),
    withBothSerializers("many-maps", 1)(generated(3000, 120)(id => (id, id))),
    withBothSerializers("many-reducers", 210)(generated(3000, 1)(id => (id, id))),
    withBothSerializers("nulls", 4)(generated(1000, 3) { id =>
      (if (id % 3 == 0) null else id, if (id % 5 == 0) null else "text")
    }),
    withBothSerializers("skew", 8)(generated(40000, 4) { id =>
      (if (id % 100 == 0) id / 100 else 1L, randomBytes(id, 200))
    }),
    // Larger than the staging buffer, a segment, a landing buffer and the smallest arena.
    withBothSerializers("huge-records", 3)(generated(6, 2) { id =>
      (id, randomBytes(id, if (id % 3 == 1) 20 << 20 else 10))
    })
  ).flatten

  val all: Seq[Job] = shapes ++ Seq(
    job("rdd-combine")(spark =>
      digest(pairs(spark, 60000, 4).mapValues(_.length).reduceByKey(_ + _, 5))
    ),
    job("rdd-group")(spark =>
      digest(pairs(spark, 30000, 4).groupByKey(5).mapValues(_.toSeq.sorted))
    ),
    job("rdd-join")(spark => digest(pairs(spark, 20000, 3).join(pairs(spark, 5000, 2), 6))),
    job("rdd-sort") { spark =>
      orderedDigest(pairs(spark, 30000, 4).map(_.swap).sortByKey(numPartitions = 5).collect().toSeq)
    },
    // One map, so that equal keys have one order of arrival, which the sort must keep.
    job("rdd-sort-with-ties") { spark =>
      val records = spark.range(0, 60000, 1, 1).map(id => (id * 7919 % 101, id))
      orderedDigest(shuffle(records, 2).setKeyOrdering(Ordering.Long).collect().toSeq)
    },
    // Enough for each reducer to merge its records with no help from Spark's sorter.
    job("rdd-long-sort-with-ties") { spark =>
      val records = spark.range(0, 100000, 1, 1).map(id => (id * 7919 % 101, randomBytes(id, 200)))
      val sorted = shuffle(records, 2).setKeyOrdering(Ordering.Long)
      orderedDigest(sorted.map(record => Job.hash(record)).collect().toSeq)
    },
    job("rdd-combine-and-order") { spark =>
      val combined = pairs(spark, 30000, 4).combineByKey[Int](_.length, _ + _.length, _ + _, 3)
      orderedDigest(
        combined
          .asInstanceOf[ShuffledRDD[Long, String, Int]]
          .setKeyOrdering(Ordering.Long)
          .collect()
          .toSeq
      )
    },
    job("rdd-early-stop")(spark =>
      Map(Job.Rows -> shuffle(pairs(spark, 200000, 2), 2).take(3).length)
    ),
    job("rdd-reused-value") { spark =>
      val reusing = spark.range(0, 2000, 1, 2).mapPartitions { ids =>
        val buffer = new Array[Byte](8)
        ids.map(id => (id, java.nio.ByteBuffer.wrap(buffer).putLong(id).array()))
      }
      digest(shuffle(reusing, 4, kryo = false))
    },
    // Blocks of a few bytes, beside one that compresses a thousandfold.
    job("rdd-over-2000-partitions") { spark =>
      val records = spark.range(0, 1500, 1, 2).map { id =>
        (id * 7, new Array[Byte](if (id % 750 == 0) 3 << 20 else 0))
      }
      val shuffled = shuffle(records, 2100)
      val rows = digest(shuffled.coalesce(4))
      val shuffleId = shuffled.dependencies.collectFirst {
        case dependency: org.apache.spark.ShuffleDependency[_, _, _] => dependency.shuffleId
      }.get
      val listed = SparkInternals.mapReports(shuffleId, 2100).map(_.sizes.map(_ > 0))
      rows + ("listedBlocks" -> s"${listed.flatten.count(identity)}:${Job.hash(listed)}")
    }
  )
}
