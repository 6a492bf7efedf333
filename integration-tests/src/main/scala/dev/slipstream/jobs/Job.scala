package dev.slipstream.jobs

import scala.util.hashing.MurmurHash3

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.{DataFrame, SparkSession}

/** A piece of an ordinary Spark application. It returns facts for a suite to compare. */
final case class Job(name: String, settings: (String, String)*)(val run: SparkSession => Job.Facts)

object Job {
  type Facts = Map[String, Any]

  /** The fact that stands for a job's result. */
  val Rows = "rows"

  /** Equal for equal records in any order. */
  def digest(records: RDD[_]): Facts = {
    val (count, sum) = records
      .map(record => (1L, hash(record).toLong))
      .fold((0L, 0L))((left, right) => (left._1 + right._1, left._2 + right._2))
    Map(Rows -> s"$count:$sum")
  }

  def digest(rows: DataFrame): Facts = digest(rows.rdd.map(_.toSeq))

  /** Equal only for equal records in equal order. */
  def orderedDigest(records: Iterable[Any]): Facts =
    Map(Rows -> s"${records.size}:${hash(records.toSeq)}")

  def hash(value: Any): Int = value match {
    case bytes: Array[Byte]            => MurmurHash3.bytesHash(bytes)
    case values: collection.Seq[_]     => MurmurHash3.orderedHash(values.map(hash))
    case row: org.apache.spark.sql.Row => hash(row.toSeq)
    case (key, rest)                   => hash(Seq(key, rest))
    case other                         => MurmurHash3.stringHash(String.valueOf(other))
  }
}
