package dev.slipstream

import java.io.File
import java.nio.file.Path

import scala.jdk.CollectionConverters._

import org.scalatest.funsuite.AnyFunSuite

import dev.slipstream.harness.SparkApplication
import dev.slipstream.jobs.Job

/** What the suites that boot the Soft-RoCE guest share. */
abstract class InGuest extends AnyFunSuite {
  protected val LowLimit = "the memlock limit is 64 KiB"

  protected def inGuest(name: String, junitClasses: String = ""): SparkApplication = {
    val path = sys.env("PATH").split(File.pathSeparator)
    if (sys.props("os.arch") != "amd64") cancel("the guest needs an x86-64 host")
    if (!path.exists(new File(_, "qemu-system-x86_64").canExecute)) cancel("the guest needs QEMU")
    val script = Path.of(getClass.getResource("/in-guest").toURI).toString
    Outcome
      .withPlugin(name)
      .through(Seq("bash", script, junitClasses, sys.props("java.class.path")).asJava)
      .inGuest()
  }

  /** Executors that can see neither each other's memory nor files, and choose their transport. */
  protected def apart(application: SparkApplication): SparkApplication = application
    .set("spark.executorEnv.JAVA_HOME", "/run/out/apart")
    .set("spark.shuffle.readHostLocalDisk", "false")
    .set("spark.slipstream.rdma.allowSoftwareDevices", "true")
    .set("spark.slipstream.rdma.fabricProvider", "verbs")

  protected def assertRightRows(ours: Outcome, job: String): Unit = {
    assert(ours(job, Job.Rows) == ours(job, "expected"))
    assert(ours.number(job, "stage.failedTasks") == 0)
  }

  protected def assertByVerbsAlone(ours: Outcome, job: String): Unit = {
    assert(ours.number(job, "shuffle.read.verbsBytes") > 0)
    assert(ours.number(job, "shuffle.read.verbsBytes") == ours.number(job, "stage.remoteBytes"))
    assert(ours.number(job, "shuffle.read.fallbacks") == 0)
  }

  protected def assertSameHoldings(ours: Outcome, earlier: String, later: String): Unit =
    for (fact <- Seq("queuePairs", "completionQueues", "regions", "nativeDescriptors")) {
      assert(ours.number(earlier, fact) > 1)
      assert(ours(later, fact) == ours(earlier, fact), s"($fact)")
    }
}
