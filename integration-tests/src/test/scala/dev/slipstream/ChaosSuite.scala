package dev.slipstream

import java.nio.file.Files

import scala.jdk.CollectionConverters._
import scala.util.Using

import org.scalatest.Assertions
import org.scalatest.funsuite.AnyFunSuite

import dev.slipstream.Surroundings._
import dev.slipstream.jobs.FaultJobs

/**
 * Three hundred jobs, each of a random shape and with one or two random faults.
 *
 * A failure prints the number that its job was made from. To run that job first, put the number in
 * `SLIPSTREAM_CHAOS_SEED`, less 100 or 200 for the second or third set-up. A lost link and a low
 * memlock limit are not among the faults: only the suites on Soft-RoCE and libfabric have those.
 */
class ChaosSuite extends AnyFunSuite {
  private val Jobs = 100

  private val SetUps = Seq(
    ("shm", Map("spark.shuffle.compress" -> "false")),
    ("tcp", Map(Outcome.Transport -> "tcp")),
    ("tcp", Map(Outcome.Transport -> "tcp", Outcome.Memory -> "0"))
  )

  for (((way, settings), index) <- SetUps.zipWithIndex) {
    val arena = if (settings.contains(Outcome.Memory)) "no arena" else "an arena"
    test(s"$Jobs jobs with $arena over $way have no wrong result, hang or crash") {
      Outcome.assumeFull()
      val application = shortLived(s"chaos-$index")
        .forFaults()
        .set(settings.asJava)
        .set(FaultJobs.ChaosSeed, (ChaosSuite.Seed + index * Jobs).toString)
        .set(FaultJobs.ChaosJobs, Jobs.toString)
      val ours = Outcome.of(application, Seq("chaos", "losses"), minutes = 40)
      assert(ours.number("chaos", "jobs") == Jobs)
      assert(ours.number("chaos", "struck") > Jobs * 0.8)
      assert(ours.executorLogs.contains(s"by $way"))
      ChaosSuite.assertNoCrash(ours, ours.number("chaos", "kills"))
    }
  }
}

object ChaosSuite extends Assertions {
  val Seed: Long = sys.env.getOrElse("SLIPSTREAM_CHAOS_SEED", "1").strip.toLong

  def assertNoCrash(ours: Outcome, kills: Long): Unit = withClue(s"With seed $Seed:") {
    val reports = Using.resource(Files.walk(ours.folder)) {
      _.filter(_.getFileName.toString.startsWith("hs_err")).count
    }
    assert(reports == 0)
    assert(ours.number("losses", "executors") <= kills)
    assert(ours.status == 0)
  }
}
