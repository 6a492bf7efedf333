package org.apache.spark.slipstream

import org.apache.spark._
import org.apache.spark.memory.{MemoryConsumer, MemoryMode}
import org.apache.spark.rdd.RDD
import org.apache.spark.scheduler.ExecutorDecommissionInfo
import org.apache.spark.status.api.v1.StageData
import org.apache.spark.storage.BlockManagerId

/** What the tests must see of Spark, and Scala shows only to Spark's own packages. */
object SparkInternals {

  /** What one map task told the driver. */
  final case class MapReport(rowChecksum: Long, sizes: Seq[Long])

  def mapReports(shuffleId: Int, partitions: Int): Seq[MapReport] = {
    val tracker = SparkEnv.get.mapOutputTracker.asInstanceOf[MapOutputTrackerMaster]
    tracker.shuffleStatuses(shuffleId).withMapStatuses { statuses =>
      statuses.toSeq.map { status =>
        MapReport(status.checksumValue, (0 until partitions).map(status.getSizeForBlock))
      }
    }
  }

  /** Every stage so far, as its page in the UI shows it. */
  def stages(spark: SparkContext): Seq[StageData] = {
    spark.listenerBus.waitUntilEmpty(120000)
    spark.statusStore.stageList(java.util.List.of())
  }

  /** The frames of all threads of all executors. */
  def executorFrames(spark: SparkContext): Seq[String] =
    spark.getExecutorIds().flatMap(spark.getExecutorThreadDump).flatten.flatMap(_.stackTrace.elems)

  def holdingAllExecutionMemory[T](body: => T): T = {
    val holder = new MemoryConsumer(TaskContext.get().taskMemoryManager(), MemoryMode.ON_HEAP) {
      override def spill(size: Long, trigger: MemoryConsumer): Long = 0
    }
    val bytes = holder.acquireMemory(Runtime.getRuntime.maxMemory)
    try body
    finally holder.freeMemory(bytes)
  }

  def replaceExecutor(spark: SparkContext, id: String): Unit =
    require(spark.killAndReplaceExecutor(id))

  def shuffleManager: String = SparkEnv.get.blockingShuffleManager.getClass.getSimpleName

  def speculativeWins(spark: SparkContext, stages: Seq[StageData]): Int =
    stages
      .flatMap(stage => spark.statusStore.speculationSummary(stage.stageId, stage.attemptId))
      .map(_.numCompletedTasks)
      .sum

  def executorIds(spark: SparkContext): Seq[String] =
    if (spark.isLocal) Nil else spark.getExecutorIds().sorted

  /** The executors whose block service is up, which is a little after they register. */
  def listening: Seq[String] =
    SparkEnv.get.blockManager.master
      .getPeers(SparkEnv.get.blockManager.blockManagerId)
      .map(_.executorId)

  def lostExecutors(spark: SparkContext): Int =
    spark.statusStore.executorList(activeOnly = false).count(!_.isActive)

  def decommission(spark: SparkContext, executorId: String): Unit =
    spark.schedulerBackend
      .asInstanceOf[ExecutorAllocationClient]
      .decommissionExecutor(executorId, ExecutorDecommissionInfo("for a test"), false): Unit

  def dependency(shuffled: RDD[_]): ShuffleDependency[_, _, _] =
    shuffled.dependencies.head.asInstanceOf[ShuffleDependency[_, _, _]]

  def runMapStage(shuffled: RDD[_]): Unit =
    shuffled.sparkContext.submitMapStage(dependency(shuffled)).get(): Unit

  /** Only YARN's scheduler chooses where blocks are merged. */
  def pushToService(shuffled: RDD[_]): Unit = {
    val port = SparkEnv.get.conf.get("spark.shuffle.service.port").toInt
    val merger = BlockManagerId(BlockManagerId.SHUFFLE_MERGER_IDENTIFIER, "127.0.0.1", port)
    dependency(shuffled).setMergerLocs(Seq(merger))
  }

  def merged(shuffled: RDD[_]): Int =
    SparkEnv.get.mapOutputTracker
      .asInstanceOf[MapOutputTrackerMaster]
      .getNumAvailableMergeResults(dependency(shuffled).shuffleId)

  /** Makes this executor learn, and remember, where a shuffle's outputs are. */
  def locate(shuffleId: Int): Unit =
    SparkEnv.get.mapOutputTracker.getMapSizesByExecutorId(shuffleId, 0): Unit

  /** Frees a shuffle in this executor, and tells no one. */
  def unregisterHere(shuffleId: Int): Boolean =
    SparkEnv.get.blockingShuffleManager.unregisterShuffle(shuffleId)

  def fetch(owner: BlockManagerId, block: String): Long =
    SparkEnv.get.blockManager.blockTransferService
      .fetchBlockSync(owner.host, owner.port, owner.executorId, block, null)
      .size
}
