package dev.slipstream

import java.nio.file.Files

import dev.slipstream.Outcome.stock
import dev.slipstream.harness.SparkApplication
import dev.slipstream.jobs.Job

/** One boot of the Soft-RoCE guest: the JUnit tests tagged `verbs`, then a Spark application. */
class VerbsSuite extends InGuest {
  private val ordinary = Seq("rdd-kryo-skew")
  private val faults = Seq("link-down", "link-up", "link-again", "memlock-lowered", "over-the-cap")

  /** Soft-RoCE's largest packet. */
  private val PacketBytes = 4096

  private lazy val ours: Outcome = {
    val tests = SparkApplication.ROOT.resolve("shuffle-manager/target/test-classes").toString
    val application =
      apart(inGuest("verbs", tests))
        .set("spark.slipstream.rdma.idleTimeout", "1h")
        .set("spark.slipstream.rdma.trafficClass", "106")
        .set(Outcome.Memory, "48m")
    Outcome.of(application, "link-first" +: (ordinary ++ faults), 20)
  }

  test("the verbs library's tests pass on the kernel's verbs stack") {
    assert(ours("guest", "junitStatus") == "0", Files.readString(ours.folder.resolve("junit.log")))
  }

  test("executors in separate PID namespaces pick verbs and the right device by themselves") {
    assertRightRows(ours, "link-first")
    assertByVerbsAlone(ours, "link-first")
    assert(ours.executorLogs.contains("by verbs (not shm: "))
    assert(
      ours.executorLogs.linesIterator.exists(
        _.matches(".*RDMA: verbs on rxe0 .*traffic class 106,.*")
      )
    )
    assert(ours.number("guest", "decoyPackets") == 0)
  }

  for (job <- ordinary) {
    test(s"$job gives stock Spark's rows") {
      assert(ours(job, Job.Rows) == stock(job, Job.Rows))
      assert(ours.number(job, "stage.failedTasks") == 0)
      assertByVerbsAlone(ours, job)
    }
  }

  test("an owner answers requests only during handshakes") {
    assert(ours.number("link-first", "shuffle.requestsServed") >= 4)
    assert(ordinary.forall(ours.number(_, "shuffle.requestsServed") == 0))
  }

  test("the device moved the bytes, and reading memory took no message") {
    val bytes = ours.total("shuffle.read.verbsBytes")
    assert(bytes > 1000000)
    assert(ours.number("guest", "packets") >= bytes / PacketBytes)
    assert(ordinary.forall(ours.number(_, "rdma.eagerMessages") == 0))
  }

  test("a block that loses its link half way is finished by TCP") {
    assertRightRows(ours, "link-down")
    assert(ours.number("link-down", "shuffle.read.verbsBytes") > 0)
    assert(ours.number("link-down", "shuffle.read.tcpBytes") > 0)
    assert(ours.number("link-down", "shuffle.read.fallbacks") == 1)
    assert(ours.executorLogs.linesIterator.exists(_.matches(".*WARN BlockReadRouter: .*rxe0.*")))
  }

  test("when the link is back verbs is used again, with no more resources than before") {
    assert(ours("link-up", "recovered") == "true")
    assertRightRows(ours, "link-again")
    assertByVerbsAlone(ours, "link-again")
    assertSameHoldings(ours, "link-first", "link-again")
  }

  test("output past the memlock limit comes by messages, and the log names the limit") {
    assertRightRows(ours, "memlock-lowered")
    assert(ours.number("memlock-lowered", "shuffle.read.rendezvousBytes") > 0)
    assert(ours.executorLogs.contains(LowLimit))
  }

  test("output past the cap comes by rendezvous") {
    assertRightRows(ours, "over-the-cap")
    assert(ours.number("over-the-cap", "shuffle.write.fileBytes") > 0)
    assert(ours.number("over-the-cap", "shuffle.read.rendezvousBytes") > 1000000)
    assert(ours.number("over-the-cap", "rdma.rendezvousReads") > 0)
    assert(ours.number("over-the-cap", "shuffle.read.tcpBytes") == 0)
  }

  test("the application leaves nothing on the device") {
    assert(ours("guest", "resourcesAfter") == ours("guest", "resourcesBefore"))
  }
}
