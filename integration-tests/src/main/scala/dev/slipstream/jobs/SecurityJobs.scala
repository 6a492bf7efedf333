package dev.slipstream.jobs

import java.io.{File, RandomAccessFile}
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

  private def arenaOf(process: Long): File =
    new File(s"/proc/$process/fd")
      .listFiles()
      .find { link =>
        Try(Files.readSymbolicLink(link.toPath).toString).toOption
          .exists(_.contains("memfd:slipstream"))
      }
      .get

  val all: Seq[Job] = Seq(Job("intruder") { session =>
    val spark = session.sparkContext
    val (owner, process) =
      Cluster.onEach(spark)(() => (SparkEnv.get.blockManager.blockManagerId, Signals.self)).head._2
    val hello = ShuffleDataBlockId(Int.MaxValue, 1, 0)
    val service = SparkEnv.get.blockManager.blockTransferService
    Using.resource(new RandomAccessFile(arenaOf(process), "rw")) { arena =>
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
