package org.apache.spark.slipstream

import org.apache.spark.SparkConf
import org.apache.spark.shuffle.sort.SortShuffleManager

/** Stands for a manager such as Comet's. */
private[spark] final class OtherShuffleManager(conf: SparkConf) extends SortShuffleManager(conf)
