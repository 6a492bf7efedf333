package dev.slipstream.shuffle.read;

import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.shuffle.format.BlockEncoding;
import dev.slipstream.shuffle.store.files.ShuffleFileReader;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;

/**
 * What the parts of one reader share.
 *
 * @param inBatches whether a map's adjacent blocks, in Spark's encoding, may be read as one stream
 */
record ShuffleReadContext(
    TaskContext context,
    ShuffleReadMetricsReporter metrics,
    ExecutorCounters counters,
    BlockEncoding encoding,
    ShuffleFileReader files,
    boolean inBatches) {}
