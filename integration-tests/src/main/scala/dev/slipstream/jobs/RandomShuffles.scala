package dev.slipstream.jobs

import scala.util.{Try, Using}

import org.apache.spark.sql.SparkSession

import dev.slipstream.harness.ExecutorProbe

/**
 * An application that runs random shuffles, and prints as [[RunJobs]] does. Its arguments are the
 * most MiB of one shuffle, and then the cases, each `seed/serializer`.
 */
object RandomShuffles {
  private val Codecs = Seq("snappy", "lz4", "none", "zstd", "lzf")
  private val ArenaSizes = Seq("2g", "8m", "64m", "1m")

  def cases(seeds: Range): Seq[String] =
    for (seed <- seeds; serializer <- RandomShuffle.Serializers) yield s"$seed/$serializer"

  /** A seed's cases share a context, since Spark fixes the codec for one. */
  private def open(seed: Int): SparkSession = {
    // Shifts every five seeds, so that each codec meets each operation.
    val codec = Codecs((seed + seed / Codecs.size) % Codecs.size)
    SparkSession
      .builder()
      .config(RandomShuffle.Codec, codec)
      .config("spark.io.compression.codec", if (codec == "none") "lz4" else codec)
      .config("spark.shuffle.compress", codec != "none")
      .config("spark.shuffle.spill.compress", codec != "none")
      .config("spark.slipstream.shuffle.memory", ArenaSizes(seed % ArenaSizes.size))
      .getOrCreate()
  }

  def main(arguments: Array[String]): Unit = {
    val maxBytes = arguments.head.toLong << 20
    for ((seed, names) <- arguments.tail.groupBy(_.split("/")(0).toInt).toSeq.sortBy(_._1)) {
      Using.resource(open(seed)) { session =>
        ExecutorProbe.await(session.sparkContext)
        for (name <- names) {
          val shuffle = RandomShuffle.draw(seed, name.split("/")(1), maxBytes)
          RunJobs.print(name, Map("shuffle" -> shuffle))
          val result = Try(shuffle.run(session))
          RunJobs.print(
            name,
            Map("result" -> result, "right" -> result.toOption.contains(shuffle.expected))
          )
        }
      }
    }
  }
}
