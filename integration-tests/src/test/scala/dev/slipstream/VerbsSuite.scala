package dev.slipstream

import java.io.File
import java.nio.file.{Files, Path}

import scala.jdk.CollectionConverters._

import org.scalatest.funsuite.AnyFunSuite

import dev.slipstream.Outcome.stock
import dev.slipstream.benchmarks.SparkApplication
import dev.slipstream.jobs.Job

/** One boot of the Soft-RoCE guest: the JUnit tests tagged `verbs`, then a Spark application. */
class VerbsSuite extends AnyFunSuite {
  private val full = sys.env.get("SLIPSTREAM_FULL_TESTS").contains("true")
  private val quickJobs = Seq("rdd-kryo-skew", "sql-plain")

  /** Soft-RoCE's largest packet. */
  private val PacketBytes = 4096

  private lazy val booted: Outcome = {
    val tests = SparkApplication.ROOT.resolve("shuffle-manager/target/test-classes").toString
    val script = Path.of(getClass.getResource("/in-guest").toURI).toString
    val application = Outcome
      .withPlugin("verbs")
      .set(Outcome.Transport, "verbs")
      .through(Seq("bash", script, tests, sys.props("java.class.path")).asJava)
      .inGuest()
    Outcome.of(application, if (full) Outcome.AllJobs else quickJobs, if (full) 120 else 20)
  }

  private def ours: Outcome = {
    val path = sys.env("PATH").split(File.pathSeparator)
    assume(sys.props("os.arch") == "amd64", "the guest needs an x86-64 host")
    assume(path.exists(new File(_, "qemu-system-x86_64").canExecute), "the guest needs QEMU")
    booted
  }

  test("the verbs library's tests pass on the kernel's verbs stack") {
    assert(ours("guest", "junitStatus") == "0", Files.readString(ours.folder.resolve("junit.log")))
  }

  for (job <- if (full) Outcome.AllJobs else quickJobs) {
    test(s"$job gives stock Spark's rows") {
      assert(ours(job, Job.Rows) == stock(job, Job.Rows))
      assert(ours.number(job, "stage.failedTasks") == 0)
    }
  }

  test("verbs carries all that comes from the other executor") {
    assert(ours.waysRead == Set("local", "verbs"))
    assert(ours.total("shuffle.read.fallbacks") == 0)
    assert(ours.total("stage.remoteBytes") == ours.total("shuffle.read.verbsBytes"))
  }

  test("an owner answers only the two requests of each meeting") {
    assert(ours.total("shuffle.requestsServed") == 4)
  }

  test("the device moved the bytes, and neither sent nor received a message") {
    val bytes = ours.total("shuffle.read.verbsBytes")
    assert(bytes > 1000000)
    assert(ours.number("guest", "rcvd_pkts") >= bytes / PacketBytes)
    assert(ours.number("guest", "rdma_sends") == 0)
    assert(ours.number("guest", "rdma_recvs") == 0)
  }
}
