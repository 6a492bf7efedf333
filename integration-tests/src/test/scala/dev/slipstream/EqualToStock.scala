package dev.slipstream

import org.scalatest.funsuite.AnyFunSuite

import dev.slipstream.Outcome.stock
import dev.slipstream.jobs.Job

/** Runs every job in one application, and expects of each what stock Spark gave. */
abstract class EqualToStock extends AnyFunSuite {
  protected def run(jobs: Seq[String]): Outcome

  protected lazy val ours: Outcome = run(Outcome.AllJobs)

  private def assertSame(job: String, facts: String*): Unit =
    facts.foreach(fact => assert(ours(job, fact) == stock(job, fact), s"($fact of $job)"))

  for (job <- Outcome.AllJobs) {
    test(s"$job gives stock Spark's rows") {
      assertSame(job, Job.Rows)
      assert(ours(job, "manager") == "SlipstreamShuffleManager")
      assert(ours.number(job, "stage.failedTasks") == 0)
    }
  }

  test("row checksums are those of Spark's own writers") {
    assert(stock("sql-row-checksums", "checksums").split(",").toSet.size == 4)
    assertSame("sql-row-checksums", "checksums")
  }

  test("AQE sees the row counts and data sizes that it sees in stock Spark") {
    assert(stock("aqe-too-large-to-broadcast", "rowCounts") == "30000,40000")
    assertSame("aqe-too-large-to-broadcast", "rowCounts", "dataSizes")
  }

  test("a reused row or value is written before it changes") {
    assertSame("sql-many-reducers", Job.Rows)
    assertSame("rdd-reused-value", Job.Rows)
  }

  test("above 2,000 partitions the tracker lists exactly the blocks that have records") {
    assertSame("rdd-over-2000-partitions", "listedBlocks")
  }

  for (
    (job, decisions) <- Seq(
      "aqe-coalesce" -> Set("coalesced"),
      "aqe-broadcast" -> Set("broadcast", "local-read"),
      "aqe-too-large-to-broadcast" -> Set("sort-merge"),
      "aqe-skew" -> Set("skew-split", "sort-merge")
    )
  ) {
    test(s"AQE decides on ${decisions.mkString(" and ")} in $job") {
      assert(decisions.subsetOf(ours(job, "decisions").split(",").toSet))
    }
  }

  test("a REBALANCE write of compressible data makes stock's number of files, within 25%") {
    val expected = stock.number("aqe-rebalance", "files")
    assert(expected >= 10, "(too few for 25% to mean much)")
    assert(math.abs(ours.number("aqe-rebalance", "files") - expected) <= expected / 4.0)
  }

  test("the stage page counts the records and blocks that it counts in stock Spark") {
    for (
      job <- Seq("rdd-kryo-plain", "rdd-java-many-reducers", "rdd-combine", "rdd-join", "sql-plain")
    ) {
      assertSame(job, "stage.recordsWritten", "stage.recordsRead", "stage.blocks")
      assert(ours.number(job, "stage.writeNanos") > 0)
    }
  }

  test("the stage page counts the bytes that the executors moved") {
    def counted(names: String*) =
      names.map(name => ours.number("sql-plain", s"shuffle.${name}Bytes")).sum
    val read =
      Seq("local", "remote").map(from => ours.number("sql-plain", s"stage.${from}Bytes")).sum
    assert(read > 0)
    assert(read == counted("read.local", "read.shm", "read.verbs", "read.tcp", "read.file"))
    assert(ours.number("sql-plain", "stage.bytesWritten") == counted("write.memory", "write.file"))
  }
}
