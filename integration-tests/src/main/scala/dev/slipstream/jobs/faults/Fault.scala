package dev.slipstream.jobs.faults

import java.io.File
import java.nio.file.Files
import java.nio.file.StandardOpenOption.APPEND

import scala.concurrent.ExecutionContext.Implicits.global
import scala.concurrent.Future
import scala.concurrent.duration._
import scala.util.{Random, Try, Using}

import org.apache.spark.{SparkContext, SparkEnv, TaskContext}

import dev.slipstream.jobs.{Cluster, Workload}
import dev.slipstream.jobs.Workload.Moment.{Reading, Writing, Written}

/**
 * One thing that goes wrong.
 *
 * @param harm runs in a task, and returns false to leave it to a later one
 * @param onDriver runs once a task has begun the harm, with that task's id
 * @param error the first cause, if the job may fail and must then work when it is run again
 * @param prepare runs on the driver before the job
 * @param repair runs on the driver when the job has ended, though some of its tasks may not have
 */
final case class Fault(
    name: String,
    moment: Workload.Moment,
    onDriver: (SparkContext, Long) => Unit = (_, _) => (),
    error: Option[String] = None,
    prepare: () => Unit = () => (),
    repair: () => Unit = () => ()
)(val harm: Random => Boolean) {
  def kills: Boolean = name.startsWith("kill-")

  def needsArena: Boolean = name.contains("arena") || name.contains("evict")
}

object Fault {

  /** Names a small file system of the application's own, which holds its local folders. */
  val DiskVariable = "SLIPSTREAM_TEST_DISK"

  private def signals(name: String, send: Long => Boolean) = Seq(
    Fault(s"$name-while-writing", Writing)(_ => send(Signals.self)),
    Fault(s"$name-while-read", Reading)(_ => Signals.sibling.exists(send)),
    Fault(s"$name-while-evicting", Reading)(_ => Storage.whileEvicting(send(Signals.self)))
  )

  private def awaitKill(): Boolean = {
    val task = TaskContext.get()
    try Cluster.within(6.seconds)(task.isInterrupted())
    catch { case _: InterruptedException => Thread.currentThread.interrupt(); true }
  }

  val JobGroup = "trial"

  /** `cancelAllJobs` forgets a job that is between two attempts at a stage, and it never ends. */
  private def cancel(spark: SparkContext): Unit = spark.cancelJobGroup(JobGroup)

  private val interruptions = Seq(Writing, Reading).flatMap { moment =>
    val when = moment.toString.toLowerCase
    Seq(
      Fault(s"task-killed-$when", moment, _.killTaskAttempt(_): Unit)(_ => awaitKill()),
      Fault(s"job-cancelled-$when", moment, (spark, _) => cancel(spark), Some("cancelled"))(_ =>
        awaitKill()
      )
    )
  }

  private val damage =
    Seq("directory", "manifest", "index", "data").map { part =>
      Fault(s"flip-in-arena-$part", Written)(Storage.flipInArena(part, _))
    } ++ Seq("index", "data").map { kind =>
      Fault(s"flip-in-$kind-file", Written)(random =>
        Storage.changeFile(kind)(Storage.flipIn(random))
      )
    } :+ Fault("truncated-file", Written) { random =>
      Storage.changeFile("data")(file => file.setLength(random.nextLong(file.length)))
    }

  private def filler = new File(sys.env(DiskVariable), "filler")

  /**
   * Also takes the room that is freed later, until the filler is deleted. Only the driver makes the
   * filler, or a task that comes after the repair would leave the disk full for good.
   */
  private def fillDisk(): Boolean = Try(Files.newOutputStream(filler.toPath, APPEND)).map { out =>
    val zeros = new Array[Byte](1 << 16)
    def fill() = Try(while (filler.exists) out.write(zeros))
    fill()
    Future(Using.resource(out)(_ => while (filler.exists) { fill(); Thread.sleep(1) }))
  }.isSuccess

  private def emptyDisk(): Unit = if (filler.delete()) {
    Cluster.waitFor("room")(filler.getParentFile.getUsableSpace > (100 << 20))
  }

  val fullDisk: Fault = Fault(
    "full-disk",
    Writing,
    error = Some("No space left"),
    prepare = () => filler.createNewFile(): Unit,
    repair = () => emptyDisk()
  )(_ => fillDisk())

  /** Its output is stored, and a speculative attempt is faster to say so. */
  val straggler: Fault = Fault("straggler", Written) { _ => awaitKill(); true }

  val all: Seq[Fault] =
    signals("stop", Signals.pause(1)) ++ interruptions ++ damage ++ Seq(
      Fault("evicted-while-read", Reading)(_ => Storage.evictNewest()),
      Fault("freed-while-read", Reading)(_ => Storage.freeNewest()),
      straggler,
      fullDisk
    ) ++ signals("kill", Signals.send("KILL", _))

  /** Those that can be caused in this application. */
  def available: Seq[Fault] = {
    val hasArena = SparkEnv.get.conf.get("spark.slipstream.shuffle.memory", "") != "0"
    all.filter(_ != fullDisk || sys.env.contains(DiskVariable)).filter(hasArena || !_.needsArena)
  }
}
