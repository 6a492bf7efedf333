package dev.slipstream.jobs

import java.io._
import java.nio.ByteBuffer
import java.nio.file.{Files, Path}
import java.util.zip.{DeflaterOutputStream, InflaterInputStream}

import scala.reflect.ClassTag

import org.apache.spark.{BarrierTaskContext, SparkConf}
import org.apache.spark.io.CompressionCodec
import org.apache.spark.serializer._
import org.apache.spark.sql.streaming.Trigger

import dev.slipstream.jobs.RddJobs.shuffle

/** A user's own codec. Two of its streams, end to end, read as the first alone. */
final class DeflateCodec(val conf: SparkConf) extends CompressionCodec {
  override def compressedOutputStream(out: OutputStream): OutputStream = new DeflaterOutputStream(
    out
  )

  override def compressedInputStream(in: InputStream): InputStream = new InflaterInputStream(in)
}

/** A user's own serializer of a workload's records. A key depends on the one before it. */
final class DeltaSerializer extends Serializer with Serializable {
  override def newInstance(): SerializerInstance = new SerializerInstance {
    private def onlyStreams = throw new UnsupportedOperationException("a shuffle uses streams")

    override def serialize[T: ClassTag](value: T): ByteBuffer = onlyStreams

    override def deserialize[T: ClassTag](bytes: ByteBuffer): T = onlyStreams

    override def deserialize[T: ClassTag](bytes: ByteBuffer, loader: ClassLoader): T = onlyStreams

    override def serializeStream(stream: OutputStream): SerializationStream =
      new SerializationStream {
        private val out = new DataOutputStream(new BufferedOutputStream(stream))
        private var last = 0L

        override def writeObject[T: ClassTag](value: T): SerializationStream = {
          value match {
            case bytes: Array[Byte] => out.writeInt(bytes.length); out.write(bytes)
            case key => out.writeLong(key.asInstanceOf[Long] - last); last = key.asInstanceOf[Long]
          }
          this
        }

        override def flush(): Unit = out.flush()

        override def close(): Unit = out.close()
      }

    override def deserializeStream(stream: InputStream): DeserializationStream =
      new DeserializationStream {
        private val in = new DataInputStream(stream)
        private var last = 0L

        override def readKey[T: ClassTag](): T = { last += in.readLong(); last.asInstanceOf[T] }

        override def readObject[T: ClassTag](): T = in.readNBytes(in.readInt()).asInstanceOf[T]

        override def close(): Unit = in.close()
      }
  }
}

/** The less usual ways to use a shuffle. Each job gives the rows that it expects beside its own. */
object UsageJobs {
  private val workload = Workload("kryo")

  private val streaming = Job("streaming", "spark.sql.shuffle.partitions" -> "2") { session =>
    val folder = Files.createTempDirectory(Path.of("").toAbsolutePath, "words")
    val batches =
      Seq.tabulate(3)(batch => Seq.tabulate(500)(index => s"word${index % (7 + batch)}"))
    for ((words, batch) <- batches.zipWithIndex) {
      Files.writeString(folder.resolve(s"$batch.txt"), words.mkString("\n"))
    }
    val query = session.readStream
      .option("maxFilesPerTrigger", 1L)
      .text(folder.toString)
      .groupBy("value")
      .count()
      .writeStream
      .format("memory")
      .queryName("counts")
      .outputMode("complete")
      .trigger(Trigger.AvailableNow())
      .start()
    query.awaitTermination()
    val counts = session.table("counts").collect().map(row => row.getString(0) -> row.getLong(1))
    Map(
      Job.Rows -> counts.toList.sorted,
      "expected" -> batches.flatten.groupMapReduce(identity)(_ => 1L)(_ + _).toList.sorted
    )
  }

  private val barrier = Job("barrier") { session =>
    val together = shuffle(workload.input(session.sparkContext), 2).barrier().mapPartitions { all =>
      BarrierTaskContext.get().barrier()
      all
    }
    workload.check(shuffle(together, 3))
  }

  /** Past 200 reducers it goes through Spark's sorter. */
  private val ownSerializer = Seq(4, 201).map { reducers =>
    Job(s"own-serializer-$reducers") { session =>
      val shuffled = shuffle(workload.input(session.sparkContext), reducers)
      workload.check(shuffled.setSerializer(new DeltaSerializer).coalesce(4))
    }
  }

  private def plain(name: String, workload: Workload) =
    Job(name)(session => workload.check(Cluster.onTwoExecutors(workload.run(session))))

  /** Small blocks, and some of 17 MB: more than a staging buffer holds. */
  val sizes: Seq[Job] = Seq(
    plain("small-blocks", Workload("sql")),
    plain("large-blocks", Workload("kryo", maps = 2, reducers = 2, 34, valueBytes = 1 << 20))
  )

  val all: Seq[Job] = sizes ++ ownSerializer ++ Seq(streaming, barrier)
}
