package org.apache.spark.slipstream

import scala.jdk.CollectionConverters._

import org.apache.spark.{ShuffleSuite, SparkContext}
import org.apache.spark.rdd.RDD
import org.scalactic.source.Position
import org.scalatest.{DoNotDiscover, Tag}

import dev.slipstream.harness.ExecutorProbe

/**
 * Spark's own cases with the plugin on, and ours in place of those that look for Spark's files.
 * `SparkShuffleSuite` runs this as an application.
 */
@DoNotDiscover
class ShuffleSuiteOnSlipstream extends ShuffleSuite {
  import ShuffleSuiteOnSlipstream._

  override def beforeAll(): Unit = {
    super.beforeAll()
    // The suite's settings start empty, without those of spark-submit.
    conf.setAll(Submitted.map(key => key -> sys.props(key)))
    // All but the folder of this class, which Spark cannot ship and no executor process needs.
    conf.setJars(sys.props("spark.jars").split(",").toSeq.filter(_.endsWith(".jar")))
  }

  /** The manager is Spark's own wherever the plugin has not started, so a pass alone says little. */
  override protected def test(name: String, tags: Tag*)(body: => Any)(implicit
      position: Position
  ): Unit = super.test(name, tags: _*) {
    NeedsFiles.get(name).foreach(reason => cancel(s"This case $reason."))
    if (Slow(name) && !sys.env.get("SLIPSTREAM_FULL_TESTS").contains("true")) {
      cancel("it needs bin/test --full")
    }
    body
    assert(SparkInternals.shuffleManager == "SlipstreamShuffleManager")
    if (!ShufflesNothing(name)) assertSlipstreamCarriedTheBytes()
  }

  private def counters: Map[String, Long] = {
    // With no job where that is possible: one case ends by deleting its context's folders.
    val metrics = if (sc.isLocal) ExecutorProbe.ownMetrics() else ExecutorProbe.metrics(sc)
    metrics.asScala.view.mapValues(_.toLong).toMap
  }

  private def assertSlipstreamCarriedTheBytes(): Unit = {
    val counted = counters
    assert(counted("shuffle.write.memoryBytes") > 0)
    assert(counted("shuffle.read.localBytes") + counted("shuffle.read.shmBytes") > 0)
    assert(counted("shuffle.read.tcpBytes") + counted("shuffle.read.fileBytes") == 0)
  }

  private def remainders(): RDD[(Int, Int)] =
    sc.parallelize(0 until 3000, 2).map(n => (n % 3, 1)).reduceByKey(_ + _)

  test("Slipstream: every mix of spill and shuffle compression gives the right rows") {
    for (spill <- Seq("true", "false"); shuffle <- Seq("true", "false")) {
      resetSparkContext()
      val settings = conf.clone
        .set("spark.shuffle.spill.compress", spill)
        .set("spark.shuffle.compress", shuffle)
        .set("spark.shuffle.spill.numElementsForceSpillThreshold", "500")
      sc = new SparkContext("local", "test", settings)
      assert(remainders().collect().toSet == Remainders)
      assert(SparkInternals.stages(sc).map(_.diskBytesSpilled).sum > 0)
      assertSlipstreamCarriedTheBytes()
    }
  }

  test("Slipstream: the map stage runs again if its output has left the arena") {
    sc = new SparkContext("local", "test", conf.clone.set("spark.test.noStageRetry", "false"))
    val counts = remainders()
    counts.count()
    val writtenOnce = counters("shuffle.write.memoryBytes")
    // The tracker is not told.
    sc.env.blockingShuffleManager.unregisterShuffle(0)
    assert(counts.collect().toSet == Remainders)
    assert(counters("shuffle.write.memoryBytes") == 2 * writtenOnce)
  }

  test("Slipstream: output is in the arena from the map stage until the shuffle is removed") {
    sc = new SparkContext("local", "test", conf)
    val empty = counters("shuffle.arena.usedBytes")
    val counts = remainders()
    assert(counts.collect().toSet == Remainders)
    assert(counters("shuffle.arena.usedBytes") > empty)
    counts.cleanShuffleDependencies(blocking = true)
    assert(counters("shuffle.arena.usedBytes") == empty)
  }
}

/** Not fields of the class: Spark's constructor registers its cases before those are set. */
private object ShuffleSuiteOnSlipstream {
  private val Submitted =
    Seq("spark.plugins", "spark.executor.extraJavaOptions", "spark.ui.enabled")

  private val Remainders = Set(0 -> 1000, 1 -> 1000, 2 -> 1000)

  /**
   * Output in the arena has no files. Our three cases above stand in for the first three of these,
   * and `FaultSuite`, which damages the arena and a file, for the last.
   */
  private val NeedsFiles = Map(
    "shuffle with different compression settings (SPARK-3426)" ->
      "expects a shuffle to leave files in the block manager's folders",
    "[SPARK-4085] rerun map stage if reduce stage cannot find its local shuffle file" ->
      "expects a data and an index file, to delete them",
    "cannot find its local shuffle file if no execution of the stage and rerun shuffle" ->
      "expects a data and an index file after the map stage",
    "SPARK-36206: shuffle checksum detect disk corruption" ->
      "damages a data file, and expects the job to fail"
  )

  private val ShufflesNothing = Set(
    "sort with Java non serializable class - Java",
    "SPARK-39771: warn when shuffle block number is too large"
  )

  /** Of the cases that start a cluster, only "zero sized blocks" always runs. */
  private val Slow = Set(
    "shuffle non-zero block size",
    "shuffle serializer",
    "zero sized blocks without kryo",
    "shuffle on mutable pairs",
    "sorting on mutable pairs",
    "cogroup using mutable pairs",
    "subtract mutable pairs",
    "sort with Java non serializable class - Kryo",
    "sort with Java non serializable class - Java"
  )
}
