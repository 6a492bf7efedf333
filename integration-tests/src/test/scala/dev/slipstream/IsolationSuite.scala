package dev.slipstream

import scala.jdk.CollectionConverters._

import org.scalatest.funsuite.AnyFunSuite

import dev.slipstream.Surroundings._
import dev.slipstream.jobs.IsolationJobs

/**
 * Executors that must not take each other's memory for an owner's, or cannot open it. Needs root.
 */
class IsolationSuite extends AnyFunSuite {
  private val PidNamespace = Seq("unshare", "--pid", "--mount-proc", "--kill-child")

  private lazy val ran = Outcome.of(
    shortLived("isolation")
      .withExecutors("isolated")
      // The shell stays as process 1, and frees the ids of the dead.
      .through((PidNamespace ++ Seq("bash", "-c", "\"$@\"; exit", "-")).asJava)
      .losingExecutors()
      .set("spark.shuffle.readHostLocalDisk", "false")
      .set("spark.blockManager.port", freePort().toString)
      .set("spark.driver.blockManager.port", "0"),
    IsolationJobs.all.map(_.name)
  )

  private def ours: Outcome = {
    assume(
      allows(PidNamespace ++ Seq("setpriv", "--reuid", "nobody")),
      "only root can give executors other users and PID namespaces"
    )
    ran
  }

  private def assertTakesTcp(job: String): Unit = {
    ours.assertExpectedRows(job)
    assert(ours.number(job, "shuffle.read.tcpBytes") > 0)
    assert(ours.number(job, "shuffle.read.shmBytes") == 0)
    assert(ours.number(job, "stage.failedTasks") == 0)
    assert(ours.executorLogs.contains("it is gone, another user's, or in another PID namespace"))
  }

  test("an executor that takes the port of a dead one is not taken for it") {
    ours.assertExpectedRows("taken-port")
    assert(ours.executorLogs.contains("has taken its port"))
  }

  test(
    "an executor that takes the process id of a dead one gets a new handshake, and the old memory let go"
  ) {
    ours.assertExpectedRows("taken-process-id")
    assert(ours("taken-process-id", "processIds") == ours("met", "processIds"))
    assert(ours.number("taken-process-id", "shuffle.read.shmBytes") > 0)
    assert(ours.number("taken-process-id", "arenasOpen") == 2)
  }

  test("executors with one process id, each in its own namespace, use TCP and say why") {
    assert(ours("own-namespaces", "processIds") == "List(1, 1)")
    assertTakesTcp("own-namespaces")
  }

  test("executors of different users use TCP and say why") {
    assert(ours("other-users", "users") == "2")
    assertTakesTcp("other-users")
  }
}
