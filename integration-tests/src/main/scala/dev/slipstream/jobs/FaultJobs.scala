package dev.slipstream.jobs

import java.io.{File, RandomAccessFile}
import java.nio.file.{Files, Path}

import scala.jdk.CollectionConverters._
import scala.sys.process.Process
import scala.util.{Try, Using}

import org.apache.spark.{SparkContext, SparkEnv}
import org.apache.spark.rdd.RDD
import org.apache.spark.slipstream.SparkInternals

import dev.slipstream.benchmarks.ExecutorProbe
import dev.slipstream.jobs.Job.digest
import dev.slipstream.jobs.RddJobs.{randomBytes, shuffle}

/** Jobs that do harm to their own executors between a shuffle's write and its read. */
object FaultJobs {
  private val Marker = "a value to damage".getBytes("UTF-8")

  /** The maps are slow enough for each executor to get some. */
  private def records(spark: SparkContext, valueBytes: Int): RDD[(Long, Array[Byte])] =
    spark.range(0, 8000, 1, 8).mapPartitions { ids =>
      Thread.sleep(200)
      ids.map(id => (id, randomBytes(id, valueBytes)))
    }

  /** Runs the map stage, and reads none of its output. */
  private def written[T](shuffled: RDD[T]): RDD[T] = {
    val single = shuffled.coalesce(1)
    single.foreachPartition(_ => ())
    single
  }

  private def signal(name: String, process: Long): Unit =
    require(Process(Seq("bash", "-c", s"kill -$name $process")).! == 0)

  private def isStopped(process: Long): Boolean =
    Files.readString(Path.of(s"/proc/$process/status")).contains("State:\tT")

  private val stoppedOwner = Job("stopped-owner") { session =>
    val spark = session.sparkContext
    val executors = ExecutorProbe.onEach(spark, () => ProcessHandle.current.pid).asScala.toList
    // They meet here. The next shuffle's directory and indexes are still unknown to them.
    shuffle(records(spark, 1), 8).foreachPartition(_ => Thread.sleep(200))
    val input = records(spark, 500)
    val read = written(shuffle(input, 5)).mapPartitions { unread =>
      val owner = executors.filter(_ != ProcessHandle.current.pid).head
      def shmBytes = ExecutorProbe.ownMetrics().get("shuffle.read.shmBytes").longValue
      val before = shmBytes
      signal("STOP", owner)
      try {
        while (!isStopped(owner)) Thread.sleep(10)
        val hashes = unread.map(Job.hash(_).toLong).toVector
        Iterator(
          Map[String, Any](
            Job.Rows -> s"${hashes.size}:${hashes.sum}",
            "stillStopped" -> isStopped(owner),
            "bytesWhileStopped" -> (shmBytes - before)
          )
        )
      } finally signal("CONT", owner)
    }
    read.collect().head + ("expected" -> digest(input)(Job.Rows))
  }

  /** Zeroes a value in this executor's arena. No deserializer would notice. */
  private def damageArena(): Boolean = {
    val arenas = new File("/proc/self/fd").listFiles().filter { link =>
      Try(Files.readSymbolicLink(link.toPath).toString).toOption
        .exists(_.contains("memfd:slipstream"))
    }
    Using.resource(new RandomAccessFile(arenas.head, "rw")) { arena =>
      val bytes = new Array[Byte](arena.length.toInt)
      arena.readFully(bytes)
      val at = new String(bytes, "ISO-8859-1").indexOf(new String(Marker, "ISO-8859-1"))
      if (at >= 0) {
        arena.seek(at.toLong)
        arena.write(new Array[Byte](Marker.length))
      }
      at >= 0
    }
  }

  private def truncateFiles(): Boolean = {
    val files =
      SparkEnv.get.blockManager.diskBlockManager.getAllFiles().filter(_.getName.endsWith(".data"))
    files.foreach(file =>
      Using.resource(new RandomAccessFile(file, "rw"))(_.setLength(file.length - 5000))
    )
    files.nonEmpty
  }

  private def afterDamage(input: RDD[(Long, Array[Byte])], damage: () => Boolean): Job.Facts = {
    val spark = input.sparkContext
    val shuffled = written(shuffle(input, 2))
    val damaged = ExecutorProbe.onEach(spark, () => damage()).contains(true)
    val earlierStages = SparkInternals.stages(spark).map(_.stageId).max
    digest(shuffled) ++ Map(
      "expected" -> digest(input)(Job.Rows),
      "damaged" -> damaged,
      "retried" -> SparkInternals
        .stages(spark)
        .exists(stage => stage.stageId > earlierStages && stage.attemptId > 0)
    )
  }

  val all: Seq[Job] = Seq(
    stoppedOwner,
    Job("damaged-arena") { spark =>
      afterDamage(
        spark.sparkContext.range(0, 100, 1, 1).map(id => (id, Marker.clone())),
        () => damageArena()
      )
    },
    Job("truncated-file") { spark =>
      val tooLargeForTheArena =
        spark.sparkContext.range(0, 20000, 1, 1).map(id => (id, randomBytes(id, 1000)))
      afterDamage(tooLargeForTheArena, () => truncateFiles())
    },
    // The driver keeps every shuffle, as it does until its next garbage collection.
    Job("idle-shuffles") { session =>
      val spark = session.sparkContext
      val shuffles = (1 to 6).map { _ =>
        val shuffled = shuffle(records(spark, 700), 3)
        val first = digest(shuffled)
        Thread.sleep(1200)
        (shuffled, first)
      }
      Map("rereadEqual" -> shuffles.forall { case (shuffled, first) => digest(shuffled) == first })
    }
  )
}
