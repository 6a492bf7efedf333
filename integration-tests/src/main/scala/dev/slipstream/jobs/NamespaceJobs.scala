package dev.slipstream.jobs

import scala.sys.process.Process

import org.apache.spark.TaskContext

import dev.slipstream.harness.ExecutorProbe
import dev.slipstream.jobs.Job.digest
import dev.slipstream.jobs.RddJobs.{randomBytes, shuffle}

/** Jobs for executors that each have a network namespace, whose link `fabric` they may cut. */
object NamespaceJobs {
  private val RecordBytes = 16 << 10

  /** Each block is several batches long, and a reducer's blocks fill its window many times. */
  private val BlockBytes = 3 << 20

  private def fabricBytes = ExecutorProbe.ownMetrics().get("shuffle.read.fabricBytes")

  /** Every executor reads every other. The first reducer can cut its link inside a block. */
  private def allToAll(name: String, cuts: Boolean) = Job(name) { session =>
    val count = ExecutorProbe.await(session.sparkContext)
    val input = session.sparkContext
      .range(0, count.toLong * count * BlockBytes / RecordBytes, 1, count)
      .barrier()
      .mapPartitions(_.map(id => (id, randomBytes(id, RecordBytes))))
    val read = shuffle(input, count).barrier().mapPartitions { unread =>
      if (cuts && TaskContext.getPartitionId() == 0) {
        val before = fabricBytes
        val (early, late) = unread.span(_ => fabricBytes == before)
        early ++ { Process("ip link set fabric down").!!; late }
      } else unread
    }
    digest(read) + ("expected" -> digest(input)(Job.Rows))
  }

  val all: Seq[Job] = Seq(allToAll("all-to-all", cuts = false), allToAll("cut-link", cuts = true))
}
