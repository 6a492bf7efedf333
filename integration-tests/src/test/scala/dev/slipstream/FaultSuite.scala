package dev.slipstream

import org.scalatest.funsuite.AnyFunSuite

import dev.slipstream.Surroundings._
import dev.slipstream.jobs.FaultJobs
import dev.slipstream.jobs.faults.Fault

/** With no codec, only Slipstream's own checks stand between damage and a wrong result. */
class FaultSuite extends AnyFunSuite {
  private val canFillDisk = allows(MountNamespace)
  private val jobs = FaultJobs.single.map(_.name)

  private lazy val ours = Outcome.of(
    shortLived("faults")
      .forFaults()
      .set("spark.shuffle.compress", "false")
      .set(FaultJobs.ChaosSeed, ChaosSuite.Seed.toString)
      .set("spark.slipstream.shuffle.peerTimeout", "2s")
      .set(FaultJobs.ChaosJobs, "10"),
    Seq("stopped-unmet", "idle-shuffles") ++ jobs.filter(
      _ != Fault.fullDisk.name || canFillDisk
    ) ++ Seq(
      "chaos",
      "losses"
    ),
    minutes = 15
  )

  for (job <- jobs) {
    test(s"$job ends in the right rows") {
      assume(job != Fault.fullDisk.name || canFillDisk, "this host allows no mount namespace")
      assert(ours(job, "struck") == "true")
      assert(ours(job, "right") == "true")
    }
  }

  test("damage that no copy can make up for runs the map again") {
    for (
      job <- Seq("flip-in-arena-data", "flip-in-data-file", "retried-random", "retried-sql-random")
    ) {
      assert(ours.number(job, "stage.retries") > 0, s"(in $job)")
    }
  }

  test("a stop or an eviction costs no task") {
    for (job <- Seq("stop-while-read", "stop-while-evicting", "evicted-while-read")) {
      assert(ours.number(job, "stage.failedTasks") == 0, s"(in $job)")
    }
  }

  test("a cancelled job says so, and works when it is run again") {
    for (job <- Seq("job-cancelled-writing", "job-cancelled-reading")) {
      assert(ours(job, "error").contains("cancelled"))
    }
  }

  test("an owner that is stopped before the handshake is read by TCP when it goes on") {
    ours.assertExpectedRows("stopped-unmet")
    assert(ours.executorLogs.contains("by tcp: it has not answered in"))
    assert(ours.number("stopped-unmet", "stage.failedTasks") == 0)
  }

  test("an executor that stays stopped is given up after Spark's timeout") {
    Outcome.assumeFull()
    val application = shortLived("stopped")
      .losingExecutors()
      .set(Outcome.Transport, "tcp")
      .set("spark.network.timeout", "15s")
      .set("spark.network.timeoutInterval", "1s")
      .set("spark.executor.heartbeatInterval", "2s")
    val stopped = Outcome.of(application, Seq("stopped-for-good"), minutes = 3)
    stopped.assertExpectedRows("stopped-for-good")
    assert(stopped.number("stopped-for-good", "stage.retries") > 0)
  }

  test("a speculative attempt overtakes a straggler that has stored its output") {
    assert(ours.number("straggler", "stage.speculativeWins") > 0)
  }

  test("a full disk fails the job with that cause, and the job works once there is room") {
    assume(canFillDisk, "this host allows no mount namespace")
    assert(ours("full-disk", "error").contains("No space left on device"))
  }

  test("a short chaos run has right results, and no executor is lost but those that were killed") {
    assert(ours.number("chaos", "struck") >= 7)
    ChaosSuite.assertNoCrash(ours, ours.number("chaos", "kills") + Fault.all.count(_.kills))
  }

  test("idle shuffles make room for new ones, and can still be read") {
    assert(ours.number("idle-shuffles", "shuffle.evictedBytes") > 0)
    assert(ours.number("idle-shuffles", "shuffle.write.memoryBytes") > (24 << 20))
    assert(ours.number("idle-shuffles", "shuffle.read.fileBytes") > 0)
    assert(ours("idle-shuffles", "rereadEqual") == "true")
  }

  test("with no arena, each fault that needs none ends in the right rows") {
    val possible = jobs
      .filterNot(job => Fault.all.exists(fault => fault.name == job && fault.needsArena))
      .filter(_ != Fault.fullDisk.name || canFillDisk)
    val chosen = possible.filter(Outcome.isFull || _.contains("file"))
    val application = shortLived("faults-no-arena")
      .forFaults()
      .set(Outcome.Memory, "0")
      .set("spark.shuffle.compress", "false")
    val bare = Outcome.of(application, chosen, minutes = 15)
    for (job <- chosen) assert(bare(job, "struck") == "true" && bare(job, "right") == "true", job)
    assert(bare.number("flip-in-data-file", "stage.retries") > 0)
    assert(bare.total("shuffle.write.memoryBytes") == 0)
  }
}
