package dev.slipstream.jobs.faults

import java.io.File
import java.nio.file.{Files, Path}

import scala.concurrent.{Await, ExecutionContext, Future}
import scala.concurrent.duration._
import scala.util.{Failure, Random, Try}

import org.apache.spark.TaskContext
import org.apache.spark.sql.SparkSession

import dev.slipstream.jobs.{Job, Workload}

/** A workload, and the faults that each strike it once. */
final case class Trial(workload: Workload, faults: Seq[Fault], seed: Long) {

  /** Throws if the job fails with no fault to excuse it, or outlasts `spark.network.timeout`. */
  def run(session: SparkSession): Trial.Result = {
    val spark = session.sparkContext
    val folder = Files.createTempDirectory(Path.of("").toAbsolutePath, "trial").toFile
    val deadline = spark.getConf.getTimeAsSeconds("spark.network.timeout", "120s").seconds.fromNow
    faults.foreach(_.prepare())
    val job = Future {
      SparkSession.setActiveSession(session)
      def planned() = workload.run(session, moment => strike(folder, moment))
      lazy val shared = planned()
      // Stock Spark too loses rows if a new job takes up a half-written shuffle of such keys.
      def result = if (workload.kind == "sql-random") planned() else shared
      spark.setJobGroup(Fault.JobGroup, toString)
      val excused = faults.flatMap(_.error)
      // Each such fault may fail one attempt.
      def attempt(left: Int, error: String): (Job.Facts, String) = {
        val outcome = Try(Job.digest(result))
        faults.foreach(_.repair())
        outcome match {
          case Failure(cause) if left > 0 && excused.exists(cause.toString.contains) =>
            attempt(left - 1, cause.toString)
          case _ => (outcome.get, error)
        }
      }
      attempt(excused.size, "")
    }(ExecutionContext.global)
    var unanswered = faults
    while (!job.isCompleted && deadline.hasTimeLeft()) {
      unanswered = unanswered.filter { fault =>
        val task = Try(Files.readString(new File(folder, fault.name).toPath).toLong)
        task.foreach(fault.onDriver(spark, _))
        task.isFailure
      }
      Thread.sleep(20)
    }
    val (rows, error) = Await.result(job, Duration.Zero)
    Trial.Result(rows(Job.Rows) == workload.expected, folder.list().toSet, error)
  }

  /** A file named after a fault says that a task has claimed it. */
  private def strike(folder: File, moment: Workload.Moment): Unit =
    for (fault <- faults if fault.moment == moment && !TaskContext.get().isFailed()) {
      val claim = new File(folder, fault.name)
      if (claim.createNewFile()) {
        Files.writeString(claim.toPath, TaskContext.get().taskAttemptId().toString)
        if (!fault.harm(new Random(seed))) claim.delete()
      }
    }

  override def toString: String = s"$workload with ${faults.map(_.name).mkString(" and ")}"
}

object Trial {

  /** The error is the one that a fault excused, if any. */
  final case class Result(isRight: Boolean, struck: Set[String], error: String)

  def random(seed: Long): Trial = {
    val random = new Random(new java.util.SplittableRandom(seed).nextLong())
    val workload = Workload(
      kind = Workload.Kinds(random.nextInt(Workload.Kinds.size)),
      maps = random.between(2, 9),
      reducers = random.between(1, 8),
      recordsPerMap = random.between(200, 1500),
      valueBytes = Seq(10, 300, 1000, 3000)(random.nextInt(4))
    )
    val count = if (random.nextInt(4) == 0) 2 else 1
    Trial(workload, random.shuffle(Fault.available).take(count), random.nextLong())
  }
}
