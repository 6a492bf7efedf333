package dev.slipstream.jobs

import java.io.{File, RandomAccessFile}
import java.nio.charset.StandardCharsets.ISO_8859_1
import java.nio.file.Files

import scala.util.{Try, Using}

import org.apache.spark.SparkEnv
import org.apache.spark.network.TransportContext
import org.apache.spark.network.server.NoOpRpcHandler
import org.apache.spark.network.shuffle.protocol.OpenBlocks
import org.apache.spark.network.util.{MapConfigProvider, TransportConf}
import org.apache.spark.slipstream.SparkInternals
import org.apache.spark.storage.{BlockManagerId, ShuffleDataBlockId}

import dev.slipstream.common.compat.SparkBlockTransfers
import dev.slipstream.jobs.faults.Signals

/** The driver plays a peer that wants more from one of its own executors than it should get. */
object SecurityJobs {
  private val DescriptorId = s"shuffle_${Int.MaxValue}_0_0"

  private def outcome(attempt: => Any): String =
    Try(attempt).fold(cause => s"refused: ${withNoFrames(cause)}", _ => "allowed")

  /** An executor's exception comes back as the text of its stack trace. */
  private def withNoFrames(cause: Throwable): String =
    Option(cause.getCause).getOrElse(cause).toString.replaceAll("\n\t.*", "")

  private def askWithNoSecret(applicationId: String, owner: BlockManagerId): Unit =
    Using.Manager { use =>
      val conf = new TransportConf("shuffle", MapConfigProvider.EMPTY)
      val clients = use(use(new TransportContext(conf, new NoOpRpcHandler)).createClientFactory())
      val request = new OpenBlocks(applicationId, owner.executorId, Array(DescriptorId))
      use(clients.createClient(owner.host, owner.port)).sendRpcSync(request.toByteBuffer, 20000)
    }.get: Unit

  private def segmentsOf(process: Long): Seq[File] = new File(s"/proc/$process/fd")
    .listFiles()
    .toSeq
    .filter { link =>
      Try(Files.readSymbolicLink(link.toPath).toString).toOption
        .exists(_.contains("memfd:slipstream"))
    }

  /** The values do not compress, so with no encryption each would lie there as it is. */
  private val plainText = Job("plain-text") { session =>
    val shuffles = Seq(20, 400).map(Workload("kryo", 2, 2, _, valueBytes = 70000).run(session))
    shuffles.foreach(_.count())
    val searched = Cluster.onEach(session.sparkContext) { () =>
      val value = new String(RddJobs.randomBytes(0, 70000), 0, 40, ISO_8859_1)
      val files = SparkEnv.get.blockManager.diskBlockManager.getAllFiles()
      (files ++ segmentsOf(Signals.self)).map { file =>
        val text = Try(Files.readString(file.toPath, ISO_8859_1)).getOrElse("")
        (text.length.toLong, text.contains(value))
      }
    }
    shuffles.foreach(_.cleanShuffleDependencies(blocking = true))
    val all = searched.values.flatten
    Map("searchedBytes" -> all.map(_._1).sum, "found" -> all.count(_._2))
  }

  val all: Seq[Job] = plainText +: Seq(Job("intruder") { session =>
    val spark = session.sparkContext
    val (owner, process) =
      Cluster.onEach(spark)(() => (SparkEnv.get.blockManager.blockManagerId, Signals.self)).head._2
    val hello = ShuffleDataBlockId(Int.MaxValue, 1, 0)
    val service = SparkEnv.get.blockManager.blockTransferService
    Using.resource(new RandomAccessFile(segmentsOf(process).head, "rw")) { arena =>
      Map(
        "descriptorWithSecret" -> outcome(SparkInternals.fetch(owner, DescriptorId)),
        "descriptorWithNoSecret" -> outcome(askWithNoSecret(spark.applicationId, owner)),
        "helloWithNoToken" -> outcome(
          SparkBlockTransfers.upload(service, owner, hello, new Array(64))
        ),
        "read" -> outcome(arena.readLong()),
        "grow" -> outcome(arena.setLength(arena.length + 1)),
        "write" -> outcome { arena.seek(0); arena.write(0) },
        "shrink" -> outcome(arena.setLength(0))
      )
    }
  })
}
