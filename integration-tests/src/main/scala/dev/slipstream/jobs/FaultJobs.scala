package dev.slipstream.jobs

import java.io.File

import scala.jdk.CollectionConverters._
import scala.util.{Failure, Random, Success, Try}

import org.apache.spark.SparkContext
import org.apache.spark.slipstream.SparkInternals

import dev.slipstream.harness.ExecutorProbe
import dev.slipstream.jobs.Job.digest
import dev.slipstream.jobs.RddJobs.shuffle
import dev.slipstream.jobs.faults.{Fault, Signals, Trial}

/** Jobs that do harm to their own executors. */
object FaultJobs {
  val ChaosSeed = "spark.test.chaos.seed"
  val ChaosJobs = "spark.test.chaos.jobs"

  private def records(spark: SparkContext, valueBytes: Int) =
    Cluster.onTwoExecutors(Workload("kryo", maps = 8, valueBytes = valueBytes).input(spark))

  private def faultNamed(name: String) = Fault.all.find(_.name == name).get

  private def job(name: String, workload: Workload, fault: Fault) =
    Job(name, "spark.sql.adaptive.enabled" -> "false") { session =>
      // Or the job might end before the disk is full.
      val struckFirst = fault == Fault.fullDisk && { fault.prepare(); fault.harm(new Random(1)) }
      // The tasks that could strike may all run where there is nothing to harm.
      val tries = LazyList.fill(3)(Trial(workload, Seq(fault), seed = 1).run(session))
      val last = tries.indexWhere(struckFirst || _.struck.nonEmpty)
      Map(
        "right" -> tries.take(last + 1).forall(_.isRight),
        "struck" -> (last >= 0),
        "error" -> tries(last.max(0)).error
      )
    }

  /** One job for each fault, and the kinds of retry that must roll other tasks back. */
  val single: Seq[Job] = Fault.all.map { fault =>
    val overflows = fault == Fault.fullDisk
    job(fault.name, Workload("kryo", valueBytes = if (overflows) 10000 else 1000), fault)
  } ++ Seq("random", "sql-random").map { kind =>
    job(s"retried-$kind", Workload(kind, reducers = 8), faultNamed("freed-while-read"))
  }

  /** Job number `i` is made from `seed + i` alone, so any one can be run again. */
  private val chaos = Job("chaos", "spark.sql.adaptive.enabled" -> "false") { session =>
    val conf = session.sparkContext.getConf
    val seeds = Seq.tabulate(conf.get(ChaosJobs).toInt)(conf.get(ChaosSeed).toLong + _)
    val struck = seeds.flatMap { seed =>
      val trial = Trial.random(seed)
      // Half the jobs do not wait for a dead executor's successor, which then joins late.
      if (seed % 2 == 0) ExecutorProbe.await(session.sparkContext)
      println(s"${java.time.LocalTime.now} seed $seed: $trial")
      Try(trial.run(session)) match {
        case Success(result) if result.isRight => result.struck
        case Success(_)     => sys.error(s"seed $seed gave a wrong result: $trial")
        case Failure(cause) => sys.error(s"seed $seed failed or hung: $trial: $cause")
      }
    }
    Map(
      "jobs" -> seeds.size,
      "struck" -> struck.size,
      "kinds" -> struck.distinct.size,
      "kills" -> struck.count(faultNamed(_).kills)
    )
  }

  private val stoppedOwner = Job("stopped-owner") { session =>
    val spark = session.sparkContext
    // Their handshake is here. The next shuffle's directory and indexes are still unknown to them.
    digest(Cluster.onTwoExecutors(shuffle(records(spark, 1), 8)))
    val input = records(spark, 500)
    val read = shuffle(input, 5).coalesce(1).mapPartitions { unread =>
      val owner = Signals.sibling.get
      def shmBytes = ExecutorProbe.ownMetrics().asScala("shuffle.read.shmBytes").longValue
      val before = shmBytes
      Signals.send("STOP", owner)
      try {
        Cluster.waitFor("the stop")(Signals.isStopped(owner))
        val hashes = unread.map(Job.hash(_).toLong).toVector
        Iterator(
          Map[String, Any](
            Job.Rows -> s"${hashes.size}:${hashes.sum}",
            "stillStopped" -> Signals.isStopped(owner),
            "bytesWhileStopped" -> (shmBytes - before)
          )
        )
      } finally Signals.send("CONT", owner): Unit
    }
    read.collect().head + ("expected" -> digest(input)(Job.Rows))
  }

  /** One reducer, which stops the other executor before it opens its reader. */
  private def stoppedFirst(name: String)(stop: Long => Boolean) = Job(name) { session =>
    val workload = Workload("kryo")
    val shuffled = shuffle(Cluster.onTwoExecutors(workload.input(session.sparkContext)), 1)
    val once = new File(name).getAbsoluteFile
    workload.check(
      new After(shuffled, () => if (once.createNewFile()) Signals.sibling.foreach(stop))
    )
  }

  /** The driver keeps every shuffle, as it does until its next garbage collection. */
  private val idleShuffles = Job("idle-shuffles") { session =>
    val shuffles = (1 to 6).map { _ =>
      val shuffled = shuffle(records(session.sparkContext, 700), 3)
      val first = digest(shuffled)
      Thread.sleep(1200)
      (shuffled, first)
    }
    Map("rereadEqual" -> shuffles.forall { case (shuffled, first) => digest(shuffled) == first })
  }

  private val losses = Job("losses") { session =>
    Map("executors" -> SparkInternals.lostExecutors(session.sparkContext))
  }

  val all: Seq[Job] = single ++ Seq(
    chaos,
    stoppedOwner,
    idleShuffles,
    losses,
    stoppedFirst("stopped-unmet")(Signals.pause(4)),
    stoppedFirst("stopped-for-good")(Signals.send("STOP", _))
  )
}
