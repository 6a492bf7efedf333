package dev.slipstream.jobs

import scala.concurrent.duration._
import scala.jdk.CollectionConverters._
import scala.sys.process.Process

import org.apache.spark.{SparkContext, SparkEnv}
import org.apache.spark.rdd.RDD
import org.apache.spark.slipstream.SparkInternals

import dev.slipstream.harness.ExecutorProbe
import dev.slipstream.jobs.Job.digest
import dev.slipstream.jobs.RddJobs.{randomBytes, shuffle}

/** Jobs for the Soft-RoCE guest, and only for it: they take its link down and lower its limits. */
object LinkJobs {
  private val VerbsBytes = "shuffle.read.verbsBytes"
  private val RecordBytes = 16 << 10

  /** With less, a record would compress so well that the arena would hold it compressed. */
  private val NoiseBytes = 2560
  private val SegmentBytes = 4 << 20

  private def run(command: String): String = {
    require(sys.env.contains("RDMA_IP"), "this job runs only in the guest")
    Process(command).!!
  }

  private def setLink(state: String): Unit = run(s"ip link set d0 $state"): Unit

  private def inKernel(kind: String): Long =
    s" $kind (\\d+)".r.findFirstMatchIn(run("rdma resource show rxe0")).get.group(1).toLong

  private def metric(spark: SparkContext, name: String): Long =
    ExecutorProbe.metrics(spark).get(name)

  private def eventually(condition: => Boolean): Boolean = {
    val deadline = 3.minutes.fromNow
    Iterator
      .continually(condition)
      .find { met =>
        if (!met) Thread.sleep(1000)
        met || deadline.isOverdue()
      }
      .get
  }

  /** The barrier gives each executor one map, of so many bytes. */
  private def records(
      spark: SparkContext,
      bytesEach: Long,
      noise: Int = NoiseBytes
  ): RDD[(Long, Array[Byte])] =
    spark
      .range(0, 2 * bytesEach / RecordBytes, 1, 2)
      .barrier()
      .mapPartitions(
        _.map(id => (id, randomBytes(id, noise) ++ new Array[Byte](RecordBytes - noise)))
      )

  private def checked(input: RDD[_], output: RDD[_]): Job.Facts =
    digest(output) + ("expected" -> digest(input)(Job.Rows))

  /** Both executors read the other. */
  private def exchange(spark: SparkContext, bytesEach: Long): Job.Facts = {
    val input = records(spark, bytesEach)
    checked(input, shuffle(input, 2).barrier().mapPartitions(identity))
  }

  /** Takes the link down under a reducer that has had a part of the other executor's block. */
  private def readAcrossAnOutage(spark: SparkContext): Job.Facts = {
    // An owner that was read by TCP compresses, and the block must still outlast what is in flight.
    val input = records(spark, 5 << 20, noise = RecordBytes)
    val read = shuffle(input, 1).mapPartitions { unread =>
      val before = ExecutorProbe.ownMetrics().get(VerbsBytes)
      val (early, late) = unread.span(_ => ExecutorProbe.ownMetrics().get(VerbsBytes) == before)
      early ++ { setLink("down"); late }
    }
    checked(input, read)
  }

  private def restoreLink(spark: SparkContext): Boolean = {
    setLink("up")
    eventually {
      val before = ExecutorProbe.metrics(spark)
      shuffle(records(spark, 2 * RecordBytes), 2).barrier().mapPartitions(identity).count()
      val after = ExecutorProbe.metrics(spark)
      after.get("shuffle.read.tcpBytes") == before.get("shuffle.read.tcpBytes")
    }
  }

  /** Regions and descriptors are counted apart from the arenas' segments, which come with the data. */
  private def holdings(spark: SparkContext): Job.Facts = {
    val open = ExecutorProbe
      .onEach(spark, () => Holdings.descriptors)
      .asScala
      .flatten
      .filterNot(Holdings.isLaterSegment)
    Map(
      "queuePairs" -> inKernel("qp"),
      "completionQueues" -> inKernel("cq"),
      "regions" -> (inKernel("mr") - metric(spark, "shuffle.arena.committedBytes") / SegmentBytes),
      "nativeDescriptors" -> open.count(name => Seq("infiniband", "memfd").exists(name.contains)),
      "descriptors" -> open.size
    )
  }

  private def job(name: String)(run: SparkContext => Job.Facts) =
    Job(name)(session => run(session.sparkContext))

  val all: Seq[Job] = Seq(
    job("link-first")(spark => exchange(spark, 1 << 20) ++ holdings(spark)),
    job("link-down")(readAcrossAnOutage),
    job("link-up")(spark => Map("recovered" -> restoreLink(spark))),
    job("link-again")(spark => exchange(spark, 1 << 20) ++ holdings(spark)),
    job("link-flapping") { spark =>
      val rounds = (1 to 4).map { _ =>
        val facts = readAcrossAnOutage(spark)
        restoreLink(spark) && facts(Job.Rows) == facts("expected")
      }
      for (_ <- 1 to 20) shuffle(records(spark, 2 * RecordBytes), 2).count()
      exchange(spark, 1 << 20) ++ holdings(spark) + ("recovered" -> rounds.forall(identity))
    },
    job("memlock-lowered") { spark =>
      val committed = ExecutorProbe.onEach(
        spark,
        () => {
          run(s"prlimit -p ${ProcessHandle.current.pid} --memlock=65536:")
          ExecutorProbe.ownMetrics().get("shuffle.arena.committedBytes").longValue
        }
      )
      exchange(spark, committed.asScala.max)
    },
    job("over-the-cap")(spark => exchange(spark, metric(spark, "shuffle.arena.capBytes") / 2)),
    // The survivor's own queue pairs go too, so only the kernel's is left.
    job("dead-reader") { spark =>
      exchange(spark, 2 * RecordBytes)
      val before = inKernel("qp")
      val executors = ExecutorProbe.onEach(spark, () => SparkEnv.get.executorId).asScala
      SparkInternals.replaceExecutor(spark, executors.min)
      Map("queuePairsBefore" -> before, "released" -> eventually(inKernel("qp") == 1))
    },
    job("newcomer")(exchange(_, 1 << 20)),
    job("another-newcomer") { spark =>
      SparkInternals.replaceExecutor(spark, "2")
      require(eventually(SparkInternals.executorIds(spark).contains("3")))
      exchange(spark, 1 << 20)
    }
  )
}
